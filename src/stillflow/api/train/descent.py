"""Optimizers with one learning rate for all elements."""

from typing import Any

from stillflow.api.math.casts import cast
from stillflow.api.train.builtin import BuiltinRule, UpdateOp
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.variable import Variable
from stillflow.graph.composite import IndexedSlices
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class GradientDescentOptimizer(Optimizer, BuiltinRule):
    def __init__(self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")

    def _update_op(self) -> UpdateOp:
        return UpdateOp("GradientDescent", (), {"alpha": self._learning_rate_tensor})

    # The update is linear in the gradient, so repeated rows need no summing first.
    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Any) -> Any:
        steps = grad.values * cast(self._learning_rate_tensor, var.dtype.base_dtype)
        return raw.ScatterSub(var, grad.indices, steps, use_locking=self._use_locking)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        steps = -grad * cast(self._learning_rate_tensor, handle.dtype)
        return raw.ResourceScatterAdd(handle.handle, indices, steps)


class MomentumOptimizer(Optimizer, BuiltinRule):
    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._momentum, self._use_nesterov = learning_rate, momentum, use_nesterov

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "momentum", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")
        self._momentum_tensor = self._setting(self._momentum, "momentum")

    def _update_op(self) -> UpdateOp:
        settings = {"lr": self._learning_rate_tensor, "momentum": self._momentum_tensor}
        return UpdateOp("Momentum", ("momentum",), settings, {"use_nesterov": self._use_nesterov})
