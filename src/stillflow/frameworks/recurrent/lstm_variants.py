"""Relatives of the LSTM in `tf.contrib.rnn`: convolutional, grouped, phased, and one found by search."""

import functools
import math
from typing import Any

from stillflow.api.array.joining import concat, split
from stillflow.api.array.searching import where_v2
from stillflow.api.grouping import stop_gradient
from stillflow.api.math.casts import cast
from stillflow.api.math.elementwise import exp, sigmoid, tanh
from stillflow.api.nn.activations import relu
from stillflow.api.nn.convolution import convolution
from stillflow.api.random import random_uniform
from stillflow.api.variables.initializers import Constant, Zeros
from stillflow.api.variables.scope import get_variable, variable_scope
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.recurrent.cell import (
    LayerRNNCell,
    LSTMStateTuple,
    MemoryCell,
    RNNCell,
    feature_count,
)
from stillflow.frameworks.recurrent.gates import affine, blend, lstm_step
from stillflow.frameworks.recurrent.linear import linear
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.tensor import Tensor


class ConvLSTMCell(RNNCell):
    def __init__(
        self,
        conv_ndims: int,
        input_shape: Any,
        output_channels: int,
        kernel_shape: Any,
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: Any = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        if conv_ndims != len(input_shape) - 1:
            raise ValueError(f"Invalid input_shape {input_shape} for conv_ndims={conv_ndims}.")
        self._input_shape = list(input_shape)
        self._output_channels = output_channels
        self._kernel_shape = list(kernel_shape)
        self._use_bias = use_bias
        self._skip_connection = skip_connection
        self._forget_bias = forget_bias

    @property
    def state_size(self) -> Any:
        size = TensorShape([*self._input_shape[:-1], self._output_channels])
        return LSTMStateTuple(size, size)

    @property
    def output_size(self) -> Any:
        *space, channels = self._input_shape
        return TensorShape([*space, self._output_channels + (channels if self._skip_connection else 0)])

    def call(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Tensor, Any]:
        memory, output = state
        both, width = concat([inputs, output], -1), 4 * self._output_channels
        kernel = get_variable("kernel", [*self._kernel_shape, feature_count(both.shape), width], both.dtype)
        logits = convolution(both, kernel, "SAME")
        if self._use_bias:
            logits += get_variable("biases", [width], both.dtype, Constant(0.0))
        memory, output = lstm_step(split(logits, 4, -1), memory, self._forget_bias)
        output = concat([output, inputs], -1) if self._skip_connection else output
        return output, LSTMStateTuple(memory, output)


class Conv1DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(conv_ndims=1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(conv_ndims=2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(conv_ndims=3, name=name, **kwargs)


class GLSTMCell(MemoryCell, RNNCell):
    """Each group of units sees only its own share of the inputs and of the last output."""

    def __init__(
        self,
        num_units: Any,
        initializer: Any = None,
        num_proj: Any = None,
        number_of_groups: int = 1,
        forget_bias: float = 1.0,
        activation: Any = tanh,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        if num_units % number_of_groups or (num_proj or 0) % number_of_groups:
            raise ValueError("num_units and num_proj must be divisible by number_of_groups")
        self._num_units = num_units
        self._initializer = initializer
        self._num_proj = num_proj
        self._number_of_groups = number_of_groups
        self._forget_bias = forget_bias
        self._activation = activation

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        memory, output = state
        count, groups = self._number_of_groups, []
        if (features := feature_count(inputs.shape)) % count:
            raise ValueError(f"input size ({features}) must be divisible by number_of_groups ({count})")
        project = functools.partial(linear, bias=False, kernel_initializer=self._initializer)
        for index, share in enumerate(zip(split(inputs, count, 1), split(output, count, 1))):
            groups.append(split(project(share, 4 * self._num_units // count, scope=f"group{index}"), 4, 1))
        logits = [
            concat(list(parts), 1)
            + get_variable(f"bias_{gate}", [self._num_units], inputs.dtype, Constant(0))
            for gate, parts in zip("ijfo", zip(*groups))
        ]
        memory, output = lstm_step(logits, memory, self._forget_bias, self._activation)
        if self._num_proj:
            output = linear(output, self._num_proj, False, scope="projection")
        return self._step_result(memory, output)


class PhasedLSTMCell(MemoryCell, RNNCell):
    """Takes (time, features). A unit only changes during the open part of its own period."""

    def __init__(
        self,
        num_units: Any,
        use_peepholes: bool = False,
        leak: float = 0.001,
        ratio_on: float = 0.1,
        trainable_ratio_on: bool = True,
        period_init_min: float = 1.0,
        period_init_max: float = 1000.0,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units = num_units
        self._use_peepholes = use_peepholes
        self._leak = leak
        self._ratio_on = ratio_on
        self._trainable_ratio_on = trainable_ratio_on
        self._log_periods = math.log(period_init_min), math.log(period_init_max)

    def _openness(self, time: Tensor) -> Tensor:
        size = [self._num_units]
        period = get_variable(
            "period", size, None, lambda *_, **__: exp(random_uniform(size, *self._log_periods))
        )
        phase = get_variable(
            "phase", size, None, lambda *_, **__: random_uniform(size) * period.initial_value
        )
        ratio = get_variable("ratio_on", size, None, Constant(self._ratio_on), None, self._trainable_ratio_on)
        # Times may be doubles, so that late ones keep their place within a period.
        elapsed, period = time - cast(phase, time.dtype), cast(period, time.dtype)
        progress = cast(
            (elapsed + stop_gradient(elapsed % period - elapsed)) / period, ratio.dtype.base_dtype
        )
        rising = 2 * progress / ratio
        closing = where_v2(progress < ratio, 2 - rising, self._leak * progress)
        return where_v2(progress < ratio / 2, rising, closing)

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        (time, features), (memory, output), units = inputs, state, self._num_units

        def seen(memory: Any) -> list[Any]:
            return [features, output, memory] if self._use_peepholes else [features, output]

        admit, keep = split(sigmoid(linear(seen(memory), 2 * units, True, scope="mask_gates")), 2, 1)
        fresh = keep * memory + admit * tanh(linear([features, output], units, True, scope="new_input"))
        with variable_scope("output_gate"):
            shown = tanh(fresh) * sigmoid(linear(seen(fresh), units, True))
        openness = self._openness(convert_to_tensor(time))
        return self._step_result(blend(openness, fresh, memory), blend(openness, shown, output))


class NASCell(LayerRNNCell, MemoryCell):
    def __init__(
        self, num_units: Any, num_proj: Any = None, use_bias: bool = False, reuse: Any = None, **kwargs: Any
    ) -> None:
        use_bias = kwargs.pop("use_biases", use_bias)  # Its name until 1.12.
        super().__init__(_reuse=reuse, **kwargs)
        self._num_units = num_units
        self._num_proj = num_proj
        self._use_bias = use_bias

    def build(self, inputs_shape: Any) -> None:
        width = 8 * self._num_units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, width])
        self.kernel = self.add_weight("kernel", [feature_count(inputs_shape), width])
        self.bias = self.add_weight("bias", [width], initializer=Zeros()) if self._use_bias else None
        if self._num_proj:
            self.projection_weights = self.add_weight("projection_weights", [self._num_units, self._num_proj])
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        memory, output = state
        given = split(affine([inputs], self.kernel), 8, 1)
        recalled = split(affine([output], self.recurrent_kernel, self.bias), 8, 1)
        activations = (sigmoid, relu, sigmoid, relu, tanh, sigmoid, tanh, sigmoid)
        leaves = [
            activation(x * h if index == 3 else x + h)
            for index, (activation, x, h) in enumerate(zip(activations, given, recalled))
        ]
        memory = tanh(tanh(leaves[0] * leaves[1]) + memory) * tanh(leaves[2] + leaves[3])
        output = tanh(memory * tanh(tanh(leaves[4] * leaves[5]) + sigmoid(leaves[6] + leaves[7])))
        return self._step_result(
            memory, affine([output], self.projection_weights) if self._num_proj else output
        )
