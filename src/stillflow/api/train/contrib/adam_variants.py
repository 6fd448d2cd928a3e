"""Adam with lazy sparse updates, with Nesterov's momentum, and with the infinity norm."""

import types
from collections.abc import Callable
from typing import Any

from stillflow.api.array.gather import gather
from stillflow.api.default_graph import control_dependencies
from stillflow.api.grouping import group
from stillflow.api.math.casts import cast
from stillflow.api.train.adaptive import AdamOptimizer
from stillflow.api.train.builtin import UpdateOp
from stillflow.api.variables.updates import scatter_sub, scatter_update
from stillflow.api.variables.variable import Variable
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class LazyAdamOptimizer(AdamOptimizer):
    """A sparse gradient changes only the rows that it has, in the moments as in the variable."""

    def _step(self, given: Any, grad: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """From the new first moment and the old second: the new second moment, and the step."""
        v = given.beta2 * v + (1 - given.beta2) * raw.Square(grad)
        rate = given.lr * raw.Sqrt(1 - given.beta2_power) / (1 - given.beta1_power)
        return v, rate * m / (raw.Sqrt(v) + given.epsilon)

    def _decay_other_rows(self, given: Any, m: Any, v: Any) -> list[Any]:
        return []

    def _apply_sparse_shared(
        self, grad: Tensor, var: Any, indices: Tensor, scatter_add: Callable[..., Any]
    ) -> Operation:
        settings = self._update_op().settings.items()
        given = types.SimpleNamespace(**{name: cast(x, var.dtype.base_dtype) for name, x in settings})
        slots = self.get_slot(var, "m"), self.get_slot(var, "v")
        m = given.beta1 * gather(slots[0], indices) + (1 - given.beta1) * grad
        v, step = self._step(given, grad, m, gather(slots[1], indices))
        with control_dependencies([step]):
            decayed = self._decay_other_rows(given, *slots)
        with control_dependencies(decayed):
            stored = [
                scatter_update(slot, indices, rows, self._use_locking) for slot, rows in zip(slots, (m, v))
            ]
        return group(scatter_sub(var, indices, step, self._use_locking), stored)


class NadamOptimizer(LazyAdamOptimizer, AdamOptimizer):
    def _update_op(self) -> UpdateOp:
        return super()._update_op()._replace(arguments={"use_nesterov": True})

    def _step(self, given: Any, grad: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        return super()._step(given, grad, given.beta1 * m + (1 - given.beta1) * grad, v)

    def _decay_other_rows(self, given: Any, m: Any, v: Any) -> list[Any]:
        return [m.assign(m * given.beta1, self._use_locking), v.assign(v * given.beta2, self._use_locking)]


class AdaMaxOptimizer(LazyAdamOptimizer, AdamOptimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)

    def _create_slots(self, var_list: list[Variable]) -> None:
        self._create_non_slot_variable(self._beta1, "beta1_power", min(var_list, key=lambda var: var.name))
        for var in var_list:
            self._zeros_slot(var, "m", self._name)
            self._zeros_slot(var, "v", self._name)

    def _get_beta_accumulators(self) -> Any:
        return (self._get_non_slot_variable("beta1_power", get_default_graph()),)

    def _update_op(self) -> UpdateOp:
        return super()._update_op()._replace(formula="AdaMax")

    def _step(self, given: Any, grad: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        v = raw.Maximum(given.beta2 * v, raw.Abs(grad))
        return v, given.lr / (1 - given.beta1_power) * m / (v + given.epsilon)
