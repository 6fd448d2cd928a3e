"""Slots: variables that keep state for another variable or tensor, and are named after it."""

import contextlib
from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.default_graph import colocate_with
from stillflow.api.variables.initializers import Zeros
from stillflow.api.variables.scope import get_variable, variable_scope
from stillflow.api.variables.sharing import AUTO_REUSE
from stillflow.api.variables.slices import SaveSliceInfo
from stillflow.api.variables.variable import ResourceVariable, Variable
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import shape_of
from stillflow.graph.tensor import Tensor


def _save_as_part(slot: Variable, primary: Variable) -> None:
    part = primary._save_slice_info
    # Inside a variable scope this cuts the name in an odd place, but it is the key in checkpoints.
    suffix = slot.op.name[len(primary.op.name) + 1 :]
    extent = list(part.full_shape), list(part.var_offset), list(part.var_shape)
    slot._set_save_slice_info(SaveSliceInfo(f"{part.full_name}/{suffix}", *extent))


def _create(primary: Any, name: str, colocate: bool, **arguments: Any) -> Variable:
    is_variable = isinstance(primary, Variable)
    with (
        variable_scope(None, f"{primary.op.name}/{name}") as scope,
        colocate_with(primary) if colocate else contextlib.nullcontext(),
    ):
        scope.set_partitioner(None)
        if scope.reuse and not is_variable:
            # Before 1.0 reuse did not reach slots, and that time's batch norm averages each call's moments.
            scope._reuse = AUTO_REUSE
        use_resource = isinstance(primary, ResourceVariable) if is_variable else None
        slot = get_variable("", trainable=False, use_resource=use_resource, **arguments)
    if is_variable and primary._save_slice_info:
        _save_as_part(slot, primary)
    return slot


def create_slot(primary: Any, val: Tensor, name: str, colocate_with_primary: bool = True) -> Variable:
    known = val.shape.is_fully_defined()
    return _create(primary, name, colocate_with_primary, initializer=val, validate_shape=known)


def create_slot_with_initializer(
    primary: Any, initializer: Any, shape: Any, dtype: Any, name: str, colocate_with_primary: bool = True
) -> Variable:
    return _create(
        primary,
        name,
        colocate_with_primary,
        initializer=initializer,
        shape=shape if callable(initializer) else None,
        dtype=dtype,
        validate_shape=TensorShape(shape).is_fully_defined(),
    )


def initial_shape(primary: Any) -> Tensor:
    """The shape of a tensor, or the one that a variable will have once it is initialized."""
    return shape_of(primary.initialized_value() if isinstance(primary, Variable) else primary)


def create_zeros_slot(
    primary: Any, name: str, dtype: Any = None, colocate_with_primary: bool = True
) -> Variable:
    dtype = primary.dtype.base_dtype if dtype is None else dtype
    if primary.shape.is_fully_defined():
        return create_slot_with_initializer(
            primary, Zeros(), primary.shape, dtype, name, colocate_with_primary
        )
    return create_slot(primary, zeros(initial_shape(primary), dtype), name, colocate_with_primary)
