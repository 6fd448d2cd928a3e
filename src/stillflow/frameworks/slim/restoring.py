"""Giving variables values from arrays, or from a checkpoint that may hold only some of them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stillflow.api.default_graph import get_collection
from stillflow.api.grouping import group
from stillflow.api.logging import get_logger
from stillflow.api.placeholders import placeholder
from stillflow.api.saving.reading import CheckpointReader
from stillflow.api.saving.saver import Saver
from stillflow.base import nest
from stillflow.frameworks.slim.variables import get_variable_full_name
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation

Feeds = dict[Any, np.ndarray]


def _assignments(values: Mapping[Any, np.ndarray]) -> tuple[Operation, Feeds]:
    feeds, assignments = {}, []
    for var, value in values.items():
        fed = placeholder(var.dtype.base_dtype, var.shape, f"placeholder/{var.op.name}")
        feeds[fed] = value.reshape(var.shape.as_list())
        assignments.append(var.assign(fed))
    return group(assignments), feeds


def assign_from_values(var_names_to_values: Mapping[str, Any]) -> tuple[Operation, Feeds]:
    values = {}
    for name, value in var_names_to_values.items():
        found = get_collection(GraphKeys.GLOBAL_VARIABLES, name)
        if len(found) > 1:
            found = [var for var in found if name in (var.op.name, var.name)]
        if not found:
            raise ValueError(
                f"Variable {name} wasn't found, or is only the start of several variables' names"
            )
        values[found[0]] = np.asarray(value)
    return _assignments(values)


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[Any], Any]:
    assign, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(assign, feeds)


def _by_saved_name(var_list: Any) -> dict[str, Any]:
    """For each name in the checkpoint, the variable or the parts of one."""
    if isinstance(var_list, Mapping):
        return dict(var_list)
    named: dict[str, Any] = {}
    for var in var_list:
        if var._save_slice_info:
            named.setdefault(get_variable_full_name(var), []).append(var)
        else:
            named[var.op.name] = var
    return named


def _present(named: dict[str, Any], reader: CheckpointReader, model_path: Any) -> dict[str, Any]:
    for name in named:
        if not reader.has_tensor(name):
            get_logger().warning("Variable %s missing in checkpoint %s", name, model_path)
    return {name: var for name, var in named.items() if reader.has_tensor(name)}


def assign_from_checkpoint(
    model_path: Any, var_list: Any, ignore_missing_vars: bool = False
) -> tuple[Operation, Feeds]:
    reader, named = CheckpointReader(model_path), _by_saved_name(var_list)
    values = {}
    for name, parts in (_present(named, reader, model_path) if ignore_missing_vars else named).items():
        if not reader.has_tensor(name):
            raise ValueError(
                f"Checkpoint is missing variable [{name}]. Leave it out of var_list, or pass "
                "ignore_missing_vars=True."
            )
        saved = np.asarray(reader.get_tensor(name))
        for var in nest.flatten(parts):
            if part := var._save_slice_info:
                values[var] = saved[
                    tuple(slice(at, at + size) for at, size in zip(part.var_offset, part.var_shape))
                ]
            elif var.shape.is_compatible_with(saved.shape):
                values[var] = saved
            else:
                raise ValueError(
                    f"Total size of new array must be unchanged for {name} "
                    f"lh_shape: [{saved.shape}], rh_shape: [{var.shape}]"
                )
    return _assignments(values)


def assign_from_checkpoint_fn(
    model_path: Any, var_list: Any, ignore_missing_vars: bool = False, reshape_variables: bool = False
) -> Callable[[Any], None] | None:
    if not var_list:
        raise ValueError("var_list cannot be empty")
    if ignore_missing_vars:
        var_list = _present(_by_saved_name(var_list), CheckpointReader(model_path), model_path)
        if not var_list:
            get_logger().warning("No Variables to restore")
            return None
    saver = Saver(var_list, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)
