"""`create_train_op`, and the changes that it can make to gradients."""

from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api.default_graph import get_collection
from stillflow.api.grouping import with_dependencies
from stillflow.api.math.casts import cast
from stillflow.api.math.clipping import clip_by_norm, global_norm
from stillflow.api.math.numerics import check_numerics as checked
from stillflow.api.summary import nodes
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.global_step import get_or_create_global_step
from stillflow.frameworks.layers.scoped import add_missing
from stillflow.graph.composite import IndexedSlices
from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

Pairs = list[tuple[Any, Any]]
USE_GLOBAL_STEP = 0


def values_of(gradient: Any) -> Any:
    return gradient.values if isinstance(gradient, IndexedSlices) else gradient


def map_values(function: Callable[[Tensor], Tensor], gradient: Any) -> Any:
    """Keeps a sparse gradient sparse, and a missing one missing."""
    if isinstance(gradient, IndexedSlices):
        return IndexedSlices(function(gradient.values), gradient.indices, gradient.dense_shape)
    return None if gradient is None else function(gradient)


def _as_type_of(factor: Any, values: Any) -> Any:
    dtype = values.dtype.base_dtype
    return cast(factor, dtype) if is_tensor(factor) else convert_to_tensor(factor, dtype)


def scaled(gradient: Any, factor: Any) -> Any:
    return map_values(lambda values: values * _as_type_of(factor, values), gradient)


def clip_gradient_norms(gradients_to_variables: Iterable[Any], max_norm: Any) -> Pairs:
    return [
        (map_values(lambda x: clip_by_norm(x, max_norm), grad), var) for grad, var in gradients_to_variables
    ]


def clip_gradient_norms_fn(max_norm: Any) -> Callable[[Pairs], Pairs]:
    return lambda gradients_to_variables: clip_gradient_norms(gradients_to_variables, max_norm)


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: Any) -> Pairs:
    """The multipliers are keyed by variables, or by the names of their ops."""
    if not isinstance(grads_and_vars, list):
        raise ValueError("`grads_and_vars` must be a list.")
    if not gradient_multipliers or not isinstance(gradient_multipliers, dict):
        raise ValueError(
            f"`gradient_multipliers` must be a dict that is not empty, not {gradient_multipliers!r}."
        )
    pairs = []
    for grad, var in grads_and_vars:
        factor = gradient_multipliers.get(var, gradient_multipliers.get(var.op.name))
        if factor is not None and grad is None:
            raise ValueError(f"Requested multiple of `None` gradient, for {var.name}.")
        pairs.append((grad if factor is None else scaled(grad, factor), var))
    return pairs


def add_gradients_summaries(grads_and_vars: Iterable[Any]) -> list[Tensor]:
    summaries = []
    for grad, var in grads_and_vars:
        if grad is not None:
            summaries.append(nodes.histogram(f"{var.op.name}_gradient", values_of(grad)))
            summaries.append(nodes.scalar(f"{var.op.name}_gradient_norm", global_norm([grad])))
    return summaries


def after_updates(loss: Any, update_ops: Any) -> Any:
    updates = get_collection(GraphKeys.UPDATE_OPS) if update_ops is None else list(dict.fromkeys(update_ops))
    return with_dependencies(updates, loss) if updates else loss


def create_train_op(
    total_loss: Any,
    optimizer: Optimizer,
    global_step: Any = USE_GLOBAL_STEP,
    update_ops: Any = None,
    variables_to_train: Any = None,
    transform_grads_fn: Any = None,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Tensor:
    """The loss, as a tensor that also runs the update ops and one step of the optimizer."""
    if global_step is USE_GLOBAL_STEP:
        global_step = get_or_create_global_step()
    total_loss = after_updates(total_loss, update_ops)
    pairs = optimizer.compute_gradients(
        total_loss,
        variables_to_train,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
    )
    if transform_grads_fn:
        pairs = transform_grads_fn(pairs)
    if summarize_gradients:
        with name_scope("summarize_grads"):
            add_gradients_summaries(pairs)
    step = optimizer.apply_gradients(pairs, global_step=global_step)
    with name_scope("train_op"):
        if check_numerics:
            total_loss = checked(total_loss, "LossTensor is inf or nan")
        train_op = with_dependencies([step], total_loss)
    add_missing(GraphKeys.TRAIN_OP, [train_op])
    return train_op


def create_slim_train_op(
    total_loss: Any,
    optimizer: Optimizer,
    global_step: Any = USE_GLOBAL_STEP,
    update_ops: Any = None,
    variables_to_train: Any = None,
    clip_gradient_norm: Any = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Any = None,
    check_numerics: bool = True,
) -> Tensor:
    """`slim.learning.create_train_op`."""

    def transform(pairs: Pairs) -> Pairs:
        if gradient_multipliers:
            with name_scope("multiply_grads"):
                pairs = multiply_gradients(pairs, gradient_multipliers)
        if clip_gradient_norm > 0:
            with name_scope("clip_grads"):
                pairs = clip_gradient_norms(pairs, clip_gradient_norm)
        return pairs

    options = (
        summarize_gradients,
        gate_gradients,
        aggregation_method,
        colocate_gradients_with_ops,
        check_numerics,
    )
    return create_train_op(
        total_loss, optimizer, global_step, update_ops, variables_to_train, transform, *options
    )
