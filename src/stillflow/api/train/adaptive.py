"""Optimizers that scale each element's step by the size of its past gradients."""

from collections.abc import Callable
from typing import Any

from stillflow.api.default_graph import colocate_with, control_dependencies
from stillflow.api.grouping import group
from stillflow.api.math.casts import cast
from stillflow.api.train.builtin import BuiltinRule, UpdateOp, check_positive
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.updates import scatter_add
from stillflow.api.variables.variable import Variable
from stillflow.graph.composite import IndexedSlices
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class AdamOptimizer(Optimizer, BuiltinRule):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta1, self._beta2, self._epsilon = learning_rate, beta1, beta2, epsilon

    def _create_slots(self, var_list: list[Variable]) -> None:
        first = min(var_list, key=lambda var: var.name)
        # Programs for early 1.x read the powers as attributes.
        self._beta1_power = self._create_non_slot_variable(self._beta1, "beta1_power", first)
        self._beta2_power = self._create_non_slot_variable(self._beta2, "beta2_power", first)
        for var in var_list:
            self._zeros_slot(var, "m", self._name)
            self._zeros_slot(var, "v", self._name)

    def _get_beta_accumulators(self) -> tuple[Any, Any]:
        graph = get_default_graph()
        return self._get_non_slot_variable("beta1_power", graph), self._get_non_slot_variable(
            "beta2_power", graph
        )

    def _prepare(self) -> None:
        self._lr_t = self._setting(self._lr, "learning_rate")
        self._beta1_t = self._setting(self._beta1, "beta1")
        self._beta2_t = self._setting(self._beta2, "beta2")
        self._epsilon_t = self._setting(self._epsilon, "epsilon")

    def _update_op(self) -> UpdateOp:
        settings = dict(zip(("beta1_power", "beta2_power"), self._get_beta_accumulators()))
        settings.update(lr=self._lr_t, beta1=self._beta1_t, beta2=self._beta2_t, epsilon=self._epsilon_t)
        return UpdateOp("Adam", ("m", "v"), settings)

    def _apply_sparse_shared(
        self, grad: Tensor, var: Any, indices: Tensor, scatter_add: Callable[..., Any]
    ) -> Operation:
        """Every row's moments decay and every row moves, so this is not one of the sparse update ops."""
        settings = self._update_op().settings.values()
        beta1_power, beta2_power, lr, beta1, beta2, epsilon = (
            cast(x, var.dtype.base_dtype) for x in settings
        )

        def moment(slot_name: str, decay: Tensor, rows: Tensor) -> Any:
            slot, added = self.get_slot(var, slot_name), rows * (1 - decay)
            with control_dependencies([slot.assign(slot * decay, self._use_locking)]):
                return scatter_add(slot, indices, added)

        rate = lr * raw.Sqrt(1 - beta2_power) / (1 - beta1_power)
        m, v = moment("m", beta1, grad), moment("v", beta2, grad * grad)
        return group(var.assign_sub(rate * m / (raw.Sqrt(v) + epsilon), self._use_locking), m, v)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        return self._apply_sparse_shared(grad.values, var, grad.indices, scatter_add)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return self._apply_sparse_shared(grad, handle, indices, self._resource_scatter_add)

    def _resource_scatter_add(self, x: Any, i: Tensor, v: Tensor) -> Any:
        return scatter_add(x, i, v)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        powers = self._get_beta_accumulators()
        with control_dependencies(update_ops), colocate_with(powers[0]):
            advanced = [
                power.assign(power * beta, self._use_locking)
                for power, beta in zip(powers, (self._beta1_t, self._beta2_t))
            ]
        return group(update_ops, advanced, name=name_scope)


class RMSPropOptimizer(Optimizer, BuiltinRule):
    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._decay, self._momentum = learning_rate, decay, momentum
        self._epsilon, self._centered = epsilon, centered

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, 1, "rms", self._name)
            if self._centered:
                self._zeros_slot(var, "mg", self._name)
            self._zeros_slot(var, "momentum", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")
        self._decay_tensor = self._setting(self._decay, "decay")
        self._momentum_tensor = self._setting(self._momentum, "momentum")
        self._epsilon_tensor = self._setting(self._epsilon, "epsilon")

    def _update_op(self) -> UpdateOp:
        settings = {
            "lr": self._learning_rate_tensor,
            "rho": self._decay_tensor,
            "momentum": self._momentum_tensor,
            "epsilon": self._epsilon_tensor,
        }
        if self._centered:
            return UpdateOp("CenteredRMSProp", ("mg", "rms", "momentum"), settings)
        return UpdateOp("RMSProp", ("rms", "momentum"), settings)


class AdagradOptimizer(Optimizer, BuiltinRule):
    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        check_positive("initial_accumulator_value", initial_accumulator_value)
        super().__init__(use_locking, name)
        self._learning_rate, self._initial_accumulator_value = learning_rate, initial_accumulator_value

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, self._initial_accumulator_value, "accumulator", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")

    def _update_op(self) -> UpdateOp:
        return UpdateOp("Adagrad", ("accumulator",), {"lr": self._learning_rate_tensor})


class AdadeltaOptimizer(Optimizer, BuiltinRule):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._rho, self._epsilon = learning_rate, rho, epsilon

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "accum", self._name)
            self._zeros_slot(var, "accum_update", self._name)

    def _prepare(self) -> None:
        self._lr_t = self._setting(self._lr, "lr")
        self._rho_t = self._setting(self._rho, "rho")
        self._epsilon_t = self._setting(self._epsilon, "epsilon")

    def _update_op(self) -> UpdateOp:
        settings = {"lr": self._lr_t, "rho": self._rho_t, "epsilon": self._epsilon_t}
        return UpdateOp("Adadelta", ("accum", "accum_update"), settings)
