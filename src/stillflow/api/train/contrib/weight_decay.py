"""Weight decay that is applied beside an optimizer's step, and not through the gradient."""

import contextlib
from typing import TYPE_CHECKING, Any

from stillflow.api.array.gather import gather
from stillflow.api.default_graph import control_dependencies
from stillflow.api.logging import get_logger
from stillflow.api.math.casts import cast
from stillflow.api.train.adaptive import AdamOptimizer
from stillflow.api.train.descent import MomentumOptimizer
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.updates import scatter_sub
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.tensor import Tensor

if TYPE_CHECKING:
    _Mixin = Optimizer
else:
    _Mixin = object


class DecoupledWeightDecayExtension(_Mixin):
    """To be listed before an optimizer among a class's bases."""

    _decay_var_list: Any = None

    def __init__(self, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._weight_decay = weight_decay

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = Optimizer.GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
        decay_var_list: Any = None,
    ) -> Any:
        if decay_var_list:
            get_logger().warning(
                "As in TensorFlow 1.15, minimize ignores decay_var_list and decays every variable. "
                "To choose, pass it to apply_gradients."
            )
        options = gate_gradients, aggregation_method, colocate_gradients_with_ops, name, grad_loss
        return super().minimize(loss, global_step, var_list, *options)

    def apply_gradients(
        self,
        grads_and_vars: Any,
        global_step: Any = None,
        name: str | None = None,
        decay_var_list: Any = None,
    ) -> Any:
        """With no `decay_var_list`, every variable decays."""
        self._decay_var_list = set(decay_var_list or ())
        return super().apply_gradients(grads_and_vars, global_step, name)

    def _after_decay(
        self, var: Any, indices: Tensor | None = None
    ) -> contextlib.AbstractContextManager[None]:
        if self._decay_var_list and var not in self._decay_var_list:
            return contextlib.nullcontext()
        rate = cast(convert_to_tensor(self._call_if_callable(self._weight_decay)), var.dtype.base_dtype)
        if indices is None:
            return control_dependencies([var.assign_sub(rate * var, self._use_locking)])
        return control_dependencies(
            [scatter_sub(var, indices, rate * gather(var, indices), self._use_locking)]
        )

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        with self._after_decay(var):
            return super()._apply_dense(grad, var)

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        with self._after_decay(handle):
            return super()._resource_apply_dense(grad, handle)

    def _apply_sparse(self, grad: Any, var: Any) -> Any:
        with self._after_decay(var, grad.indices):
            return super()._apply_sparse(grad, var)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        with self._after_decay(handle, indices):
            return super()._resource_apply_sparse(grad, handle, indices)


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    return type("OptimizerWithDecoupledWeightDecay", (DecoupledWeightDecayExtension, base_optimizer), {})


class AdamWOptimizer(DecoupledWeightDecayExtension, AdamOptimizer):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(weight_decay, learning_rate, beta1, beta2, epsilon, use_locking, name)


class MomentumWOptimizer(DecoupledWeightDecayExtension, MomentumOptimizer):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(weight_decay, learning_rate, momentum, use_locking, name, use_nesterov)
