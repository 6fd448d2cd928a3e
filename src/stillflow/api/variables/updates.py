"""`tf.assign` and its kin, which take a variable of either kind or a ref tensor."""

from typing import Any

from stillflow.api.variables.updatable import batched_coordinates, update_ref
from stillflow.api.variables.variable import ResourceVariable, Variable
from stillflow.graph.emit import raw
from stillflow.graph.flow.carried_refs import as_ref
from stillflow.graph.tensor import Tensor


def _update(op_type: str, ref: Any, *inputs: Any, use_locking: Any, name: str | None, **attrs: Any) -> Any:
    if isinstance(ref, ResourceVariable):
        return ref._lazy_read(ref._update(op_type, *inputs, use_locking=use_locking, name=name))
    ref = as_ref(ref)
    if not ref.dtype.is_ref:
        # 1.15 raises this class, because it looks for a method.
        raise AttributeError(
            f"{type(ref).__name__!r} object has no attribute 'assign': {op_type} changes a variable, "
            f"and {ref.name!r} is not one."
        )
    return update_ref(op_type, ref, *inputs, use_locking=use_locking, name=name, **attrs)


def assign(
    ref: Any, value: Any, validate_shape: Any = None, use_locking: Any = None, name: str | None = None
) -> Any:
    if hasattr(ref, "assign") and not isinstance(ref, Variable):
        return ref.assign(value, name=name)  # a slice of a variable, or a partitioned one
    return _update("Assign", ref, value, validate_shape=validate_shape, use_locking=use_locking, name=name)


def assign_add(ref: Any, value: Any, use_locking: Any = None, name: str | None = None) -> Any:
    if hasattr(ref, "assign_add"):
        return ref.assign_add(value, use_locking=use_locking, name=name)
    return _update("AssignAdd", ref, value, use_locking=use_locking, name=name)


def assign_sub(ref: Any, value: Any, use_locking: Any = None, name: str | None = None) -> Any:
    if hasattr(ref, "assign_sub"):
        return ref.assign_sub(value, use_locking=use_locking, name=name)
    return _update("AssignSub", ref, value, use_locking=use_locking, name=name)


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    if isinstance(ref, Variable):
        return ref.count_up_to(limit, name)
    return raw.CountUpTo(ref, limit=limit, name=name)


def is_variable_initialized(variable: Any) -> Tensor:
    return (
        variable.is_initialized() if isinstance(variable, Variable) else raw.IsVariableInitialized(variable)
    )


def scatter_update(
    ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None
) -> Any:
    return _update("ScatterUpdate", ref, indices, updates, use_locking=use_locking, name=name)


def scatter_add(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
) -> Any:
    return _update("ScatterAdd", ref, indices, updates, use_locking=use_locking, name=name)


def scatter_sub(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
) -> Any:
    return _update("ScatterSub", ref, indices, updates, use_locking=use_locking, name=name)


def scatter_mul(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
) -> Any:
    return _update("ScatterMul", ref, indices, updates, use_locking=use_locking, name=name)


def scatter_div(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
) -> Any:
    return _update("ScatterDiv", ref, indices, updates, use_locking=use_locking, name=name)


def scatter_min(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
) -> Any:
    return _update("ScatterMin", ref, indices, updates, use_locking=use_locking, name=name)


def scatter_max(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
) -> Any:
    return _update("ScatterMax", ref, indices, updates, use_locking=use_locking, name=name)


def scatter_nd_update(
    ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None
) -> Any:
    return _update("ScatterNdUpdate", ref, indices, updates, use_locking=use_locking, name=name)


def scatter_nd_add(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
) -> Any:
    return _update("ScatterNdAdd", ref, indices, updates, use_locking=use_locking, name=name)


def scatter_nd_sub(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
) -> Any:
    return _update("ScatterNdSub", ref, indices, updates, use_locking=use_locking, name=name)


def batch_scatter_update(
    ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None
) -> Any:
    return scatter_nd_update(ref, batched_coordinates(indices), updates, use_locking, name)
