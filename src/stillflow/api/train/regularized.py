"""Optimizers that build L1 and L2 penalties into their step, and so can drive weights to exactly zero."""

from typing import Any

from stillflow.api.default_graph import colocate_with
from stillflow.api.grouping import identity
from stillflow.api.train.builtin import BuiltinRule, UpdateOp, check_positive
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.variable import Variable


class _Regularized(BuiltinRule):
    def _keep_settings(self, learning_rate: Any, l1: Any, l2: Any) -> None:
        self._learning_rate = learning_rate
        self._l1_regularization_strength, self._l2_regularization_strength = l1, l2

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")
        self._penalties = {
            "l1": self._setting(self._l1_regularization_strength, "l1_regularization_strength"),
            "l2": self._setting(self._l2_regularization_strength, "l2_regularization_strength"),
        }


class ProximalGradientDescentOptimizer(Optimizer, _Regularized):
    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(use_locking, name)
        self._keep_settings(learning_rate, l1_regularization_strength, l2_regularization_strength)

    def _update_op(self) -> UpdateOp:
        return UpdateOp(
            "ProximalGradientDescent", (), {"alpha": self._learning_rate_tensor, **self._penalties}
        )


class ProximalAdagradOptimizer(Optimizer, _Regularized):
    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        check_positive("initial_accumulator_value", initial_accumulator_value)
        super().__init__(use_locking, name)
        self._keep_settings(learning_rate, l1_regularization_strength, l2_regularization_strength)
        self._initial_accumulator_value = initial_accumulator_value

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, self._initial_accumulator_value, "accumulator", self._name)

    def _update_op(self) -> UpdateOp:
        return UpdateOp(
            "ProximalAdagrad", ("accumulator",), {"lr": self._learning_rate_tensor, **self._penalties}
        )


class AdagradDAOptimizer(Optimizer, _Regularized):
    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        check_positive(
            "initial_gradient_squared_accumulator_value", initial_gradient_squared_accumulator_value
        )
        super().__init__(use_locking, name)
        self._keep_settings(learning_rate, l1_regularization_strength, l2_regularization_strength)
        self._initial_gradient_squared_accumulator_value = initial_gradient_squared_accumulator_value
        self._global_step = global_step

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "gradient_accumulator", self._name)
            initial = self._initial_gradient_squared_accumulator_value
            self._filled_slot(var, initial, "gradient_squared_accumulator", self._name)

    def _prepare(self) -> None:
        super()._prepare()
        with colocate_with(self._learning_rate_tensor):
            self._global_step_on_worker = identity(self._global_step) + 1

    def _update_op(self) -> UpdateOp:
        return UpdateOp(
            "AdagradDA",
            ("gradient_accumulator", "gradient_squared_accumulator"),
            {"lr": self._learning_rate_tensor, **self._penalties},
            {"global_step": self._global_step_on_worker},
        )


class FtrlOptimizer(Optimizer, _Regularized):
    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power {learning_rate_power} needs to be negative or zero")
        for setting, value in {
            "initial_accumulator_value": initial_accumulator_value,
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
            "l2_shrinkage_regularization_strength": l2_shrinkage_regularization_strength,
        }.items():
            if value < 0:
                raise ValueError(f"{setting} {value} needs to be positive or zero")
        super().__init__(use_locking, name)
        self._keep_settings(learning_rate, l1_regularization_strength, l2_regularization_strength)
        self._learning_rate_power = learning_rate_power
        self._initial_accumulator_value = initial_accumulator_value
        self._l2_shrinkage_regularization_strength = l2_shrinkage_regularization_strength
        self._accum_name, self._linear_name = accum_name, linear_name

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, self._initial_accumulator_value, "accum", self._accum_name or self._name)
            self._zeros_slot(var, "linear", self._linear_name or self._name)

    def _prepare(self) -> None:
        super()._prepare()
        if (shrinkage := self._l2_shrinkage_regularization_strength) > 0:
            self._penalties["l2_shrinkage"] = self._setting(shrinkage, "l2_shrinkage_regularization_strength")
        self._learning_rate_power_tensor = self._setting(self._learning_rate_power, "learning_rate_power")

    def _update_op(self) -> UpdateOp:
        settings = {
            "lr": self._learning_rate_tensor,
            **self._penalties,
            "lr_power": self._learning_rate_power_tensor,
        }
        return UpdateOp("FtrlV2" if "l2_shrinkage" in settings else "Ftrl", ("accum", "linear"), settings)
