"""The classes of `cudnn_rnn_ops`, which own no variable: the caller gives the weights as one flat tensor."""

import math
from collections.abc import Sequence
from typing import Any

from stillflow.api.array.joining import concat, split
from stillflow.api.array.shape import reshape
from stillflow.base import dtypes
from stillflow.base.arguments import not_supported
from stillflow.frameworks.recurrent import cudnn
from stillflow.graph.convert import constant, convert_to_tensor
from stillflow.graph.tensor import Tensor, TensorLike


class _CudnnFunction:
    _layer_class: type[cudnn.CudnnRNN]

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_size: int,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dtype: Any = dtypes.float32,
        dropout: float = 0.0,
        seed: int | None = 0,
        num_proj: int | None = None,
    ) -> None:
        if num_proj:
            not_supported("A cuDNN LSTM with num_proj")
        self.num_layers, self.num_units, self.input_size = num_layers, num_units, input_size
        self.input_mode, self.direction, self.rnn_mode = input_mode, direction, self._layer_class.rnn_mode
        self._layer = self._layer_class(num_layers, num_units, input_mode, direction, dropout, seed, dtype)
        self._layer.input_size = input_size
        self._shapes = [*map(list, self._layer.canonical_weight_shapes), *self._layer.canonical_bias_shapes]

    def params_size(self) -> Tensor:
        return constant(sum(map(math.prod, self._shapes)))

    def canonical_to_params(self, weights: Sequence[TensorLike], biases: Sequence[TensorLike]) -> Tensor:
        return concat([reshape(part, [-1]) for part in (*weights, *biases)], 0)

    def params_to_canonical(self, params: TensorLike) -> tuple[list[Tensor], list[Tensor]]:
        parts = list(map(reshape, split(params, list(map(math.prod, self._shapes))), self._shapes))
        return parts[: len(parts) // 2], parts[len(parts) // 2 :]

    def _run(
        self, input_data: TensorLike, state: Sequence[TensorLike], params: TensorLike, *options: Any
    ) -> tuple[Tensor, ...]:
        self._layer._set_untracked(kernel=convert_to_tensor(params))
        start = tuple(map(convert_to_tensor, state))
        outputs, end = self._layer.call(convert_to_tensor(input_data), start, *options)
        return outputs, *end


class CudnnLSTM(_CudnnFunction):
    _layer_class = cudnn.CudnnLSTM

    def __call__(
        self,
        input_data: TensorLike,
        input_h: TensorLike,
        input_c: TensorLike,
        params: TensorLike,
        sequence_lengths: Any = None,
        time_major: bool = True,
        is_training: bool = True,
    ) -> tuple[Tensor, ...]:
        return self._run(input_data, [input_h, input_c], params, sequence_lengths, time_major, is_training)


class _WithOneState(_CudnnFunction):
    def __call__(
        self,
        input_data: TensorLike,
        input_h: TensorLike,
        params: TensorLike,
        sequence_lengths: Any = None,
        time_major: bool = True,
        is_training: bool = True,
    ) -> tuple[Tensor, ...]:
        return self._run(input_data, [input_h], params, sequence_lengths, time_major, is_training)


class CudnnGRU(_WithOneState):
    _layer_class = cudnn.CudnnGRU


class CudnnRNNTanh(_WithOneState):
    _layer_class = cudnn.CudnnRNNTanh


class CudnnRNNRelu(_WithOneState):
    _layer_class = cudnn.CudnnRNNRelu
