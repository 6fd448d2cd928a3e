"""Fake quantization to a range that is kept in variables, and followed while training."""

from dataclasses import dataclass
from typing import Any

from stillflow.api.math.quantization import fake_quant_with_min_max_vars
from stillflow.api.math.reductions import reduce_max, reduce_min
from stillflow.api.train.moving_averages import assign_moving_average
from stillflow.api.variables.initializers import Constant
from stillflow.api.variables.scope import get_variable, variable_scope
from stillflow.base import dtypes
from stillflow.graph.editing import rewire
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.tensor import Tensor

_STEP = "fake_quantization_step"
_FAKE_QUANT = "FakeQuantWithMinMaxVars"
# 1.15's choices: the range before any training is that of relu6, and activations' ranges move slowly.
_FIRST_BOUND = 6.0
_DECAY = 0.999


def _state(name: str, value: float, dtype: Any = dtypes.float32) -> Any:
    return get_variable(name, [], dtype, Constant(value), trainable=False)


def has_run(steps: int) -> Tensor:
    """Whether the rewritten graph has been run this many times, the present run included."""
    graph = get_default_graph()
    if (counted := graph.find_operation(f"{_STEP}/Identity")) is None:
        with graph.name_scope(None):
            counter = _state(_STEP, 0, dtypes.int64)
        with graph.name_scope(f"{_STEP}/"):
            counted = raw.Identity(counter.assign_add(1)).op
    return raw.GreaterEqual(counted.outputs[0], steps)


def is_quantized(x: Tensor) -> bool:
    """Whether `x` comes straight from a quantizer."""
    return x.op.type == _FAKE_QUANT or (x.op.type == "Select" and x.op.inputs[1].op.type == _FAKE_QUANT)


@dataclass(frozen=True)
class Quantizer:
    bits: int
    is_training: bool
    is_symmetric: bool
    delay: int | None
    is_for_weights: bool = False
    """Weights take the range of the last step, and leave out the lowest integer."""

    def _observed(self, x: Tensor) -> tuple[Tensor, Tensor]:
        low, high = reduce_min(x, name="BatchMin"), reduce_max(x, name="BatchMax")
        if not self.is_symmetric:
            return raw.Minimum(low, 0.0), raw.Maximum(high, 0.0)
        # With all the integers in use, there is one fewer above zero than below.
        ratio = -1.0 if self.is_for_weights else 2.0 ** (1 - self.bits) - 1
        return raw.Minimum(low, high / ratio), raw.Maximum(high, low * ratio)

    def _followed(self, bound: Any, observed: Tensor, name: str) -> Any:
        if self.is_for_weights:
            return bound.assign(observed, name=f"Assign{name}Last")
        return assign_moving_average(bound, observed, _DECAY, name=f"Assign{name}Ema")

    def _quantized(self, x: Tensor, lowest: float) -> Tensor:
        bounds = [_state("min", lowest), _state("max", _FIRST_BOUND)]
        if self.is_training:
            bounds = list(map(self._followed, bounds, self._observed(x), ("Min", "Max")))
        return fake_quant_with_min_max_vars(x, *bounds, self.bits, self.is_for_weights)

    def insert(self, name: str, x: Tensor, is_rectified: bool = False) -> None:
        """Puts a quantizer between `x` and its readers, unless one is there."""
        if any(op.type == _FAKE_QUANT for op in x.readers):
            return
        edges = [(op, at) for op in x.readers for at, source in enumerate(op.inputs) if source is x]
        is_due = has_run(self.delay) if self.delay else None
        with variable_scope(None, default_name=name) as scope:
            scope.set_partitioner(None)
            result = self._quantized(x, 0.0 if is_rectified else -_FIRST_BOUND)
            if is_due is not None:
                result = raw.Select(is_due, result, x, name="delayed_quant")
        rewire((op, at, result) for op, at in edges)
