"""Making model variables, and finding variables by scope and name."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api import default_graph
from stillflow.api.array.creation import zeros
from stillflow.api.variables.global_step import assert_global_step, get_global_step
from stillflow.api.variables.options import VariableAggregation, VariableSynchronization
from stillflow.api.variables.scope import VariableScope, get_variable, get_variable_scope
from stillflow.api.variables.updates import is_variable_initialized
from stillflow.api.variables.variable import Variable
from stillflow.base import dtypes
from stillflow.base.device_spec import DeviceSpec
from stillflow.frameworks.layers.scoped import add_missing
from stillflow.frameworks.slim.arg_scopes import named_with_arg_scope
from stillflow.graph.emit import raw
from stillflow.graph.keys import GraphKeys


def _maker(function_name: str, default_dtype: Any, *always_in: str) -> Callable[..., Any]:
    def make(
        name: str,
        shape: Any = None,
        dtype: Any = default_dtype,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool = True,
        collections: Any = None,
        caching_device: Any = None,
        device: Any = None,
        partitioner: Any = None,
        custom_getter: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
    ) -> Any:
        """`custom_getter` stands in for `get_variable` altogether."""
        keys = [*([GraphKeys.GLOBAL_VARIABLES] if collections is None else collections), *always_in]
        getter: Callable[..., Any] = get_variable
        if custom_getter is not None:
            getter = functools.partial(custom_getter, reuse=get_variable_scope().reuse)
        with default_graph.device(device or ""):
            return getter(
                name,
                shape=shape,
                dtype=dtype,
                initializer=initializer,
                regularizer=regularizer,
                trainable=trainable,
                collections=list(dict.fromkeys(keys)),
                caching_device=caching_device,
                partitioner=partitioner,
                use_resource=use_resource,
                synchronization=synchronization,
                aggregation=aggregation,
            )

    return named_with_arg_scope(function_name, make)


variable = _maker("variable", None)
model_variable = _maker(
    "model_variable", dtypes.float32, GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES
)


def model_variable_getter(**renamed: str) -> Callable[..., Any]:
    """A custom getter that makes model variables, and changes the last parts of their names as given."""

    def get(getter: Any, name: str, reuse: Any = None, validate_shape: bool = True, **settings: Any) -> Any:
        scope, slash, last = name.rpartition("/")
        if (constraint := settings.pop("constraint", None)) is not None:
            getter = functools.partial(getter, constraint=constraint)
        getter = functools.partial(getter, validate_shape=validate_shape)
        return model_variable(scope + slash + renamed.get(last, last), custom_getter=getter, **settings)

    return get


def local_variable(
    initial_value: Any, validate_shape: bool = True, name: str | None = None, use_resource: bool | None = None
) -> Variable:
    keys = [GraphKeys.LOCAL_VARIABLES]
    return Variable(initial_value, False, keys, validate_shape, name=name, use_resource=use_resource)


def global_variable(
    initial_value: Any, validate_shape: bool = True, name: str | None = None, use_resource: bool | None = None
) -> Variable:
    return Variable(initial_value, False, None, validate_shape, name=name, use_resource=use_resource)


def zero_initializer(ref: Any, use_locking: bool = True, name: str = "zero_initializer") -> Any:
    check = raw.Assert(~is_variable_initialized(ref), [f"{ref.op.name} is already initialized."])
    with default_graph.control_dependencies([check]):
        return ref.assign(zeros(ref.shape, ref.dtype.base_dtype), use_locking, name)


def add_model_variable(var: Any) -> None:
    add_missing(GraphKeys.MODEL_VARIABLES, [var])


def assert_or_get_global_step(graph: Any = None, global_step_tensor: Any = None) -> Any:
    if global_step_tensor is None:
        return get_global_step(graph)
    assert_global_step(global_step_tensor)
    return global_step_tensor


def get_variables(
    scope: Any = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Any]:
    """`scope` and `suffix` are regular expressions."""
    pattern = scope.name if isinstance(scope, VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return default_graph.get_collection(collection, pattern)


def get_model_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: Any = None) -> list[Any]:
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Any = None) -> list[Any]:
    return get_variables(scope, f"/{given_name}:|^{given_name}:")


def _under(scopes: Any, argument: str) -> list[Any]:
    if not isinstance(scopes, (list, tuple)):
        raise TypeError(f"{argument} is provided but is not a list or a tuple: {scopes!r}")
    return [found for scope in scopes for found in get_variables(scope)]


def get_variables_to_restore(include: Any = None, exclude: Any = None) -> list[Any]:
    included = get_variables() if include is None else _under(include, "include")
    excluded = set() if exclude is None else set(_under(exclude, "exclude"))
    return [found for found in included if found not in excluded]


def get_unique_variable(var_op_name: str) -> Any:
    candidates = get_variables(var_op_name)
    for candidate in candidates:
        if candidate.op.name == var_op_name:
            return candidate
    if candidates:
        raise ValueError(f"Variable {var_op_name} does not uniquely identify a variable")
    raise ValueError(f"Couldn't find variable {var_op_name}")


def get_variable_full_name(var: Any) -> str:
    return var._save_slice_info.full_name if var._save_slice_info else var.op.name


def filter_variables(
    var_list: Iterable[Any],
    include_patterns: Any = None,
    exclude_patterns: Any = None,
    reg_search: bool = True,
) -> list[Any]:
    find = re.search if reg_search else re.match

    def matches(var: Any, patterns: Iterable[str]) -> bool:
        return any(find(pattern, var.name) for pattern in patterns)

    included = [var for var in var_list if include_patterns is None or matches(var, include_patterns)]
    return [var for var in included if not matches(var, exclude_patterns or ())]


class VariableDeviceChooser:
    """A device function that deals variables out to the tasks of a job in turn."""

    def __init__(
        self,
        num_tasks: int = 0,
        job_name: str = "ps",
        device_type: str = "CPU",
        device_index: int = 0,
        replica: int | None = None,
    ) -> None:
        self._device = DeviceSpec(replica=replica, device_type=device_type, device_index=device_index)
        self._job_name = job_name
        self._tasks = itertools.cycle(range(num_tasks))

    def __call__(self, op: Any) -> str:
        task = next(self._tasks, None)
        return (
            self._device if task is None else self._device.replace(job=self._job_name, task=task)
        ).to_string()
