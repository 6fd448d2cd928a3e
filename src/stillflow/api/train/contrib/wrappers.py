"""Optimizers that add something to the step of another."""

from typing import Any

from stillflow.api.array.gather import gather
from stillflow.api.default_graph import control_dependencies
from stillflow.api.grouping import group
from stillflow.api.math.clipping import clip_by_norm
from stillflow.api.saving.saveables import op_list_to_dict
from stillflow.api.saving.saver import Saver
from stillflow.api.train.moving_averages import ExponentialMovingAverage
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.collections import global_variables
from stillflow.api.variables.updates import scatter_update
from stillflow.base import nest
from stillflow.graph.composite import IndexedSlices
from stillflow.graph.naming import name_scope


class Wrapper(Optimizer):
    def __init__(self, opt: Optimizer, use_locking: bool, name: str) -> None:
        super().__init__(use_locking, name)
        self._optimizer = opt

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Any:
        return self._optimizer.compute_gradients(*args, **kwargs)

    def get_slot(self, var: Any, name: str) -> Any:
        return self._optimizer.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()


class MovingAverageOptimizer(Wrapper, Optimizer):
    def __init__(
        self,
        opt: Optimizer,
        average_decay: Any = 0.9999,
        num_updates: Any = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(opt, False, "MovingAverage")
        self._ema = ExponentialMovingAverage(average_decay, num_updates)
        self._sequential_update = sequential_update
        self._partners: dict[Any, Any] = {}
        """Each variable's average, and each average's variable."""

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        pairs = list(grads_and_vars)
        step = self._optimizer.apply_gradients(pairs, global_step=global_step, name=name)
        trained = [var for grad, var in pairs if grad is not None]
        with control_dependencies([step] if self._sequential_update else []):
            averaging = self._ema.apply(trained)
        for var in trained:
            self._partners |= {var: self._ema.average(var), self._ema.average(var): var}
        return group(step, averaging, name="train_with_avg")

    def swapping_saver(self, var_list: Any = None, name: str = "swapping_saver", **kwargs: Any) -> Saver:
        """Saves each average under its variable's name, and the variable under the average's."""
        if not self._partners:
            raise RuntimeError("Must call apply_gradients or minimize before creating the swapping_saver")
        var_list = global_variables() if var_list is None else var_list
        named = var_list if isinstance(var_list, dict) else op_list_to_dict(var_list, False)
        listed = set(nest.flatten(named))
        for var in listed:
            if self._partners.get(var, var) not in listed:
                raise ValueError(
                    f"Variable to swap {self._partners[var].op.name} is not part of variables to save. "
                    "This breaks MovingAverageOptimizer."
                )
        return Saver(nest.map_structure(lambda var: self._partners.get(var, var), named), name=name, **kwargs)


class VariableClippingOptimizer(Wrapper, Optimizer):
    """After each step, limits the norms of some variables along the axes given for each."""

    def __init__(
        self,
        opt: Optimizer,
        vars_to_clip_dims: dict[Any, Any],
        max_norm: Any,
        use_locking: bool = False,
        colocate_clip_ops_with_vars: bool = False,
        name: str = "VariableClipping",
    ) -> None:
        super().__init__(opt, use_locking, name)
        self._axes, self._max_norm = vars_to_clip_dims, max_norm

    def _clip(self, grad: Any, var: Any) -> Any:
        axes = self._axes[var]
        if isinstance(grad, IndexedSlices) and 0 not in axes:
            rows = clip_by_norm(gather(var.read_value(), grad.indices), self._max_norm, axes)
            return scatter_update(var, grad.indices, rows, self._use_locking)
        return var.assign(clip_by_norm(var.read_value(), self._max_norm, axes), self._use_locking)

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        pairs = list(grads_and_vars)
        with name_scope(name, self._name) as scope:
            step = self._optimizer.apply_gradients(pairs, global_step=global_step)
            with control_dependencies([step]):
                clipped = [
                    self._clip(grad, var) for grad, var in pairs if grad is not None and var in self._axes
                ]
            return group(step, clipped, name=scope)
