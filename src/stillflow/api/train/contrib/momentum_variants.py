"""Optimizers that scale a step by the size of its layer, or by its agreement with the momentum."""

import math
from typing import Any

from stillflow.api.array.gather import gather
from stillflow.api.grouping import group
from stillflow.api.math.casts import cast
from stillflow.api.math.norm import norm
from stillflow.api.train.builtin import BuiltinRule, UpdateOp
from stillflow.api.train.descent import MomentumOptimizer
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.updates import scatter_sub
from stillflow.api.variables.variable import ResourceVariable, Variable
from stillflow.graph.convert import constant
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class LARSOptimizer(MomentumOptimizer, Optimizer):
    """Layer-wise adaptive rate scaling. Sparse gradients get plain momentum."""

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any = 0.9,
        weight_decay: float = 0.0001,
        eeta: float = 0.001,
        epsilon: float = 0.0,
        name: str = "LARSOptimizer",
        skip_list: Any = None,
        use_nesterov: bool = False,
    ) -> None:
        if momentum < 0 or weight_decay < 0:
            raise ValueError(f"momentum and weight_decay should be positive: {momentum}, {weight_decay}")
        super().__init__(learning_rate, momentum, False, name, use_nesterov)
        self._weight_decay, self._eeta, self._epsilon = weight_decay, eeta, epsilon
        self._skip_list = skip_list or ()

    def compute_lr(self, grad: Tensor, var: Any) -> tuple[Tensor, Tensor]:
        """The variable's own rate, and its gradient with the decay."""
        rate = cast(self._learning_rate_tensor, grad.dtype)
        if any(part in var.name for part in self._skip_list):
            return rate, grad
        size, slope = norm(var), norm(grad)
        trust = self._eeta * size / (slope + self._weight_decay * size + self._epsilon)
        trust = raw.Select((size > 0) & (slope > 0), trust, raw.OnesLike(trust))
        return rate * trust, grad + self._weight_decay * var

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        slot, momentum = self.get_slot(var, "momentum"), cast(self._momentum_tensor, grad.dtype)
        # The rate goes into the gradient, so the momentum holds past steps at their own rates.
        rate, grad = self.compute_lr(grad, var)
        inputs = constant(1, grad.dtype), rate * grad, momentum
        if isinstance(var, ResourceVariable):
            return raw.ResourceApplyMomentum(
                var.handle, slot.handle, *inputs, use_nesterov=self._use_nesterov
            )
        return raw.ApplyMomentum(var, slot, *inputs, use_nesterov=self._use_nesterov)

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        return self._apply_dense(grad, handle)


class _SignOptimizer(Optimizer, BuiltinRule):
    def __init__(
        self, learning_rate: Any, beta: Any, sign_decay_fn: Any, use_locking: bool, name: str
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta, self._sign_decay_fn = learning_rate, beta, sign_decay_fn

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        decay = 1.0 if self._sign_decay_fn is None else self._sign_decay_fn(global_step)
        given = {"lr": self._lr, "sign_decay": decay, "beta": self._beta}
        self._settings = {key: self._setting(value, key) for key, value in given.items()}
        return super().apply_gradients(grads_and_vars, global_step, name)

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "m", self._name)

    def _factor(self, agreement: Tensor) -> Tensor:
        raise NotImplementedError

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        rate, decay, beta = (cast(value, grad.dtype) for value in self._settings.values())
        slot = self.get_slot(handle, "m")
        dense = raw.UnsortedSegmentSum(grad, indices, handle.shape[0].value)
        momentum = slot.assign(beta * slot + (1 - beta) * dense, self._use_locking)
        agreement = decay * raw.Sign(grad) * raw.Sign(gather(momentum, indices))
        return group(
            scatter_sub(handle, indices, rate * self._factor(agreement) * grad, self._use_locking), momentum
        )

    def _apply_sparse(self, grad: Any, var: Any) -> Any:
        return self._resource_apply_sparse(grad.values, var, grad.indices)


class AddSignOptimizer(_SignOptimizer, Optimizer):
    def __init__(
        self,
        learning_rate: Any = 0.1,
        alpha: float = 1.0,
        beta: Any = 0.9,
        sign_decay_fn: Any = None,
        use_locking: bool = False,
        name: str = "AddSignOptimizer",
    ) -> None:
        super().__init__(learning_rate, beta, sign_decay_fn, use_locking, name)
        self._alpha = alpha

    def _update_op(self) -> UpdateOp:
        return UpdateOp("AddSign", ("m",), {**self._settings, "alpha": self._alpha})

    def _factor(self, agreement: Tensor) -> Tensor:
        return self._alpha + agreement


class PowerSignOptimizer(_SignOptimizer, Optimizer):
    def __init__(
        self,
        learning_rate: Any = 0.1,
        base: float = math.e,
        beta: Any = 0.9,
        sign_decay_fn: Any = None,
        use_locking: bool = False,
        name: str = "PowerSignOptimizer",
    ) -> None:
        super().__init__(learning_rate, beta, sign_decay_fn, use_locking, name)
        self._logbase = math.log(base)

    def _update_op(self) -> UpdateOp:
        return UpdateOp("PowerSign", ("m",), {**self._settings, "logbase": self._logbase})

    def _factor(self, agreement: Tensor) -> Tensor:
        return raw.Exp(self._logbase * agreement)
