"""The private helpers of `framework.ops` and `tensor_util` around making and recognizing tensors."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from stillflow.api.default_graph import get_static_value
from stillflow.base import dtypes, shapes
from stillflow.base.tensor_shape import Dimension, TensorShape
from stillflow.graph.composite import Composite
from stillflow.graph.convert import convert_to_tensor, convert_to_tensor_or_composite
from stillflow.graph.defaults import GRAPHS
from stillflow.graph.graph import Graph, get_default_graph, graph_of
from stillflow.graph.inference import constant_shape
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

uid = itertools.count(1).__next__


def internal_convert_to_tensor(
    value: Any,
    dtype: Any = None,
    name: str | None = None,
    as_ref: bool = False,
    preferred_dtype: Any = None,
    ctx: Any = None,
) -> Tensor:
    return convert_to_tensor(value, dtype, name, preferred_dtype, as_ref=as_ref)


def internal_convert_to_tensor_or_composite(
    value: Any, dtype: Any = None, name: str | None = None, as_ref: bool = False
) -> Any:
    if isinstance(value, Composite):
        return convert_to_tensor_or_composite(value, dtype, name)
    return convert_to_tensor(value, dtype, name, as_ref=as_ref)


def _numbered(values: Sequence[Any], name: str | None) -> list[tuple[Any, str | None]]:
    if not isinstance(values, Sequence):
        raise TypeError("values must be a sequence.")
    return [(value, name and f"{name}_{index}") for index, value in enumerate(values)]


def internal_convert_n_to_tensor(
    values: Sequence[Any],
    dtype: Any = None,
    name: str | None = None,
    as_ref: bool = False,
    preferred_dtype: Any = None,
    ctx: Any = None,
) -> list[Tensor]:
    pairs = _numbered(values, name)
    return [convert_to_tensor(x, dtype, label, preferred_dtype, as_ref=as_ref) for x, label in pairs]


def convert_n_to_tensor(
    values: Sequence[Any], dtype: Any = None, name: str | None = None, preferred_dtype: Any = None
) -> list[Tensor]:
    return internal_convert_n_to_tensor(values, dtype, name, preferred_dtype=preferred_dtype)


def convert_n_to_tensor_or_composite(
    values: Sequence[Any], dtype: Any = None, name: str | None = None
) -> list[Any]:
    pairs = _numbered(values, name)
    return [None if x is None else convert_to_tensor_or_composite(x, dtype, label) for x, label in pairs]


def as_graph_element(obj: Any) -> Any:
    return obj._as_graph_element() if callable(getattr(obj, "_as_graph_element", None)) else None


def assert_same_graph(original_item: Any, item: Any) -> None:
    if original_item.graph is not item.graph:
        raise ValueError(f"{item} must be from the same graph as {original_item}.")


def get_graph_from_inputs(op_input_list: Iterable[Any], graph: Graph | None = None) -> Graph:
    if get_default_graph().building_function:
        return get_default_graph()
    elements = [x for x in op_input_list if isinstance(getattr(x, "graph", None), Graph)]
    graph = graph or graph_of(elements)
    for element in elements:
        if element.graph is not graph:
            raise ValueError(f"{element} must be from the same graph as the other inputs.")
    return graph


def has_default_graph() -> bool:
    return bool(GRAPHS.items)


def inside_function() -> bool:
    return get_default_graph().building_function


def get_name_scope() -> str:
    return get_default_graph().get_name_scope()


def get_all_collection_keys() -> list[str]:
    return get_default_graph().get_all_collection_keys()


def name_from_scope_name(name: str | None) -> str | None:
    return name and name.removesuffix("/")


def is_constant(tensor_or_op: Tensor | Operation) -> bool:
    op = tensor_or_op.op if isinstance(tensor_or_op, Tensor) else tensor_or_op
    return op.type == "Const"


def shape_tensor(shape: Any) -> Tensor:
    is_empty = isinstance(shape, (list, tuple)) and not shape
    return convert_to_tensor(shape, dtypes.int32 if is_empty else None, "shape")


def constant_value_as_shape(tensor: Tensor) -> TensorShape:
    return TensorShape(constant_shape(tensor))


def maybe_set_static_shape(tensor: Tensor, shape: Any) -> None:
    tensor.set_shape(constant_value_as_shape(shape_tensor(shape)))


def TensorShapeProtoToList(shape: Any) -> list[int]:
    return [dim.size for dim in shape.dim]


def as_dimension(value: Any) -> Dimension:
    return value if isinstance(value, Dimension) else Dimension(value)


def broadcast_shape(shape_x: TensorShape, shape_y: TensorShape) -> TensorShape:
    try:
        return TensorShape(shapes.broadcast(shape_x.plain, shape_y.plain))
    except ValueError:
        raise ValueError(f"Incompatible shapes for broadcasting: {shape_x} and {shape_y}") from None


def is_broadcast_compatible(shape_x: TensorShape, shape_y: TensorShape) -> bool:
    try:
        return broadcast_shape(shape_x, shape_y).ndims is not None
    except ValueError:
        return False


def TF_TryEvaluateConstant_wrapper(graph: Any, output: Tensor) -> Any:
    return get_static_value(output)
