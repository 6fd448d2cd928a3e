"""Cells of `tf.contrib.rnn` with fewer gates than an LSTM, or with units that only see themselves."""

from typing import Any

from stillflow.api.array.joining import split
from stillflow.api.array.tiling import tile
from stillflow.api.math.elementwise import sigmoid, tanh
from stillflow.api.nn.activations import relu
from stillflow.api.variables.initializers import RandomUniform
from stillflow.api.variables.scope import variable_scope
from stillflow.base.signatures import with_defaults
from stillflow.frameworks.recurrent.cell import LayerRNNCell, RNNCell, SizedCell, feature_count
from stillflow.frameworks.recurrent.cells import BasicLSTMCell, BasicRNNCell, GRUCell
from stillflow.frameworks.recurrent.gates import affine, blend
from stillflow.frameworks.recurrent.linear import linear
from stillflow.graph.tensor import Tensor


def _add_diagonal(cell: Any, name: str, gates: int) -> Any:
    return cell.add_weight(name, [1, gates * cell._num_units], initializer=RandomUniform(-1, 1))


class IndRNNCell(BasicRNNCell, LayerRNNCell):
    def build(self, inputs_shape: Any) -> None:
        self._kernel_w = self.add_weight("kernel_w", [self._features(inputs_shape), self._num_units])
        self._kernel_u = _add_diagonal(self, "kernel_u", 1)
        self._bias = self._add_bias("bias", self._num_units)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Tensor]:
        output = self._activation(affine([inputs], self._kernel_w, self._bias) + state * self._kernel_u)
        return output, output


class IndyGRUCell(GRUCell, LayerRNNCell):
    def build(self, inputs_shape: Any) -> None:
        features = self._features(inputs_shape)
        self._gate_kernel_w = self._add_kernel("gates/kernel_w", features, gates=2)
        self._gate_kernel_u = _add_diagonal(self, "gates/kernel_u", 2)
        self._gate_bias = self._add_gate_bias()
        self._candidate_kernel_w = self._add_kernel("candidate/kernel", features)
        self._candidate_kernel_u = _add_diagonal(self, "candidate/kernel_u", 1)
        self._candidate_bias = self._add_bias("candidate/bias", self._num_units, self._bias_initializer)
        self.built = True

    def _gate_logits(self, inputs: Any, state: Any) -> Tensor:
        recurrent = tile(state, [1, 2]) * self._gate_kernel_u
        return affine([inputs], self._gate_kernel_w, self._gate_bias) + recurrent

    def _candidate_logits(self, inputs: Any, state: Any, reset: Tensor) -> Tensor:
        recurrent = reset * state * self._candidate_kernel_u
        return affine([inputs], self._candidate_kernel_w, self._candidate_bias) + recurrent


class IndyLSTMCell(BasicLSTMCell, LayerRNNCell):
    def __init__(
        self,
        num_units: Any,
        forget_bias: float = 1.0,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_units, forget_bias, True, activation, reuse, name, dtype)
        self._kernel_initializer = kernel_initializer
        self._bias_initializer = bias_initializer

    def build(self, inputs_shape: Any) -> None:
        shape = [self._features(inputs_shape), 4 * self._num_units]
        self._kernel_w = self.add_weight("kernel_w", shape, initializer=self._kernel_initializer)
        self._kernel_u = _add_diagonal(self, "kernel_u", 4)
        self._bias = self._add_bias("bias", shape[1], self._bias_initializer)
        self.built = True

    def _gate_logits(self, inputs: Any, output: Any) -> Tensor:
        return affine([inputs], self._kernel_w, self._bias) + tile(output, [1, 4]) * self._kernel_u


@with_defaults("dtype")
class SRUCell(BasicRNNCell, LayerRNNCell):
    def build(self, inputs_shape: Any) -> None:
        self._kernel = self.add_weight("kernel", [self._features(inputs_shape), 4 * self._num_units])
        self._bias = self._add_bias("bias", 2 * self._num_units)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Tensor]:
        units = self._num_units
        candidate, gates, bypass = split(affine([inputs], self._kernel), [units, 2 * units, units], 1)
        forget, reset = split(sigmoid(gates + self._bias), 2, 1)
        memory = blend(forget, state, candidate)
        return blend(reset, self._activation(memory), bypass), memory


class UGRNNCell(SizedCell, RNNCell):
    def __init__(
        self,
        num_units: Any,
        initializer: Any = None,
        forget_bias: float = 1.0,
        activation: Any = tanh,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units = num_units
        self._initializer = initializer
        self._forget_bias = forget_bias
        self._activation = activation

    def _logits(self, inputs: Any, state: Any, count: int) -> list[Tensor]:
        return split(
            linear([inputs, state], count * self._num_units, True, None, self._initializer), count, 1
        )

    def _updated(self, old: Any, gate: Tensor, fresh: Tensor) -> Tensor:
        return blend(sigmoid(gate + self._forget_bias), old, fresh)

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Tensor]:
        gate, candidate = self._logits(inputs, state, 2)
        output = self._updated(state, gate, self._activation(candidate))
        return output, output


class IntersectionRNNCell(UGRNNCell, RNNCell):
    """Gates its way through depth as it does through time."""

    def __init__(
        self,
        num_units: Any,
        num_in_proj: Any = None,
        initializer: Any = None,
        forget_bias: float = 1.0,
        y_activation: Any = relu,
        reuse: Any = None,
    ) -> None:
        super().__init__(num_units, initializer, forget_bias, y_activation, reuse)
        self._num_input_proj = num_in_proj

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Tensor]:
        if feature_count(inputs.shape) != self._num_units:
            if not self._num_input_proj:
                raise ValueError(
                    "Must have input size == output size for Intersection RNN. Give the first layer "
                    "num_in_proj, so that it projects its inputs."
                )
            with variable_scope("in_projection"):
                inputs = linear(inputs, self._num_units, True, None, self._initializer)
        time_gate, hidden, depth_gate, output = self._logits(inputs, state, 4)
        output = self._updated(inputs, depth_gate, self._activation(output))
        return output, self._updated(state, time_gate, tanh(hidden))
