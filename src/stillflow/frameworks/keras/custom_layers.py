"""What users' own layers import from the modules of `keras.utils`."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.nn.layout import format_for
from stillflow.base import nest
from stillflow.base.arguments import accepts
from stillflow.frameworks.keras.engine import summary
from stillflow.frameworks.layers.connectivity import reaches
from stillflow.frameworks.layers.layer import as_shapes
from stillflow.frameworks.layers.settings import normalize_data_format
from stillflow.frameworks.layers.tracking import distinct
from stillflow.graph.convert import is_tensor
from stillflow.graph.operation import Operation


def convert_data_format(data_format: str, ndim: int) -> str:
    return format_for(ndim - 2, "NC" if normalize_data_format(data_format) == "channels_first" else None)


def shape_type_conversion(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a method take and give shapes as tuples, while its callers use TensorShapes."""

    @functools.wraps(fn)
    def method(instance: Any, input_shape: Any) -> Any:
        result = fn(instance, convert_shapes(input_shape))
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


def has_arg(fn: Callable[..., Any], name: str, accept_all: bool = False) -> bool:
    return accepts(fn, name) if accept_all else name in inspect.signature(fn).parameters


def conv_input_length(output_length: int | None, filter_size: int, padding: str, stride: int) -> int | None:
    if output_length is None:
        return None
    margin = {"same": filter_size // 2, "valid": 0, "full": filter_size - 1}[padding]
    return (output_length - 1) * stride + filter_size - 2 * margin


def convert_kernel(kernel: Any) -> np.ndarray:
    """Mirrored in space, which is how Theano holds it."""
    kernel = np.asarray(kernel)
    if not 3 <= kernel.ndim <= 5:
        raise ValueError(f"Invalid kernel shape: {kernel.shape}")
    return np.flip(kernel, tuple(range(kernel.ndim - 2))).copy()


def convert_shapes(input_shape: Any, to_tuples: bool = True) -> Any:
    shapes = as_shapes(input_shape)
    return nest.map_structure(lambda shape: tuple(shape.as_list()), shapes) if to_tuples else shapes


def is_tensor_or_tensor_list(v: Any) -> bool:
    return any(map(is_tensor, nest.flatten(v)[:1]))


def is_all_none(structure: Any) -> bool:
    return all(item is None for item in nest.flatten(structure))


def object_list_uid(object_list: Any) -> str:
    return ", ".join(str(id(item)) for item in nest.flatten(object_list))


def validate_kwargs(
    kwargs: Any, allowed_kwargs: Any, error_message: str = "Keyword argument not understood:"
) -> None:
    for keyword in kwargs:
        if keyword not in allowed_kwargs:
            raise TypeError(error_message, keyword)


def make_batches(size: int, batch_size: int) -> list[tuple[int, int]]:
    return [(start, min(start + batch_size, size)) for start in range(0, size, batch_size)]


def slice_arrays(arrays: Any, start: Any = None, stop: int | None = None) -> Any:
    """`start` may be a list of the rows to take."""
    if arrays is None:
        return [None]
    rows = start if hasattr(start, "__len__") else slice(start, stop)
    if isinstance(arrays, list):
        return [None if array is None else array[rows] for array in arrays]
    return arrays[rows]


def count_params(weights: Any) -> int:
    return sum(math.prod(weight.shape.as_list()) for weight in distinct(weights))


def print_summary(
    model: Any, line_length: int | None = None, positions: Any = None, print_fn: Any = None
) -> None:
    for line in summary.lines(model, line_length, positions):
        (print_fn or print)(line)
