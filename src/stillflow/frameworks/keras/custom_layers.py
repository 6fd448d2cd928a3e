"""What users' own layers import from `conv_utils` and `tf_utils`."""

import functools
from collections.abc import Callable
from typing import Any

from stillflow.api.nn.layout import format_for
from stillflow.base import nest
from stillflow.base.arguments import accepts as has_arg
from stillflow.base.arguments import as_list as to_list
from stillflow.frameworks.layers.conditions import smart_cond
from stillflow.frameworks.layers.conditions import smart_constant_value as constant_value
from stillflow.frameworks.layers.configured import int_tuple as normalize_tuple
from stillflow.frameworks.layers.connectivity import reaches
from stillflow.frameworks.layers.layer import as_shapes
from stillflow.frameworks.layers.settings import normalize_data_format
from stillflow.frameworks.layers.windowed import conv_output_length, normalize_padding
from stillflow.graph.operation import Operation

__all__ = [
    "constant_value",
    "conv_output_length",
    "convert_data_format",
    "get_reachable_from_inputs",
    "has_arg",
    "normalize_data_format",
    "normalize_padding",
    "normalize_tuple",
    "shape_type_conversion",
    "smart_cond",
    "to_list",
]


def convert_data_format(data_format: str, ndim: int) -> str:
    return format_for(ndim - 2, "NC" if normalize_data_format(data_format) == "channels_first" else None)


def shape_type_conversion(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a method take and give shapes as tuples, while its callers use TensorShapes."""

    @functools.wraps(fn)
    def method(instance: Any, input_shape: Any) -> Any:
        result = fn(instance, nest.map_structure(lambda x: tuple(x.as_list()), as_shapes(input_shape)))
        return None if result is None else as_shapes(result)

    return method


def get_reachable_from_inputs(inputs: Any, targets: Any = None) -> set[Any]:
    """The inputs and the ops and tensors that need them. With `targets`, only those are looked for."""
    sources = set(nest.flatten(inputs))
    if targets is not None:
        return sources | {target for target in targets if reaches(target, sources.__contains__)}
    found, pending = set(sources), list(sources)
    while pending:
        element = pending.pop()
        after = set(element.outputs if isinstance(element, Operation) else element.consumers()) - found
        found |= after
        pending += after
    return found
