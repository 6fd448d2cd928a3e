"""Reading and writing elements by their indices."""

from typing import Any

from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_value
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    """Indices are always validated."""
    axis = batch_dims if axis is None else axis
    known_axis = constant_value(axis) if isinstance(axis, Tensor) else axis
    if (
        hasattr(params, "sparse_read")
        and not params.dtype.is_ref
        and not is_tensor(known_axis)
        and known_axis == 0
    ):
        return params.sparse_read(indices, name=name)
    return raw.GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "BatchGather", [params, indices]):
        indices = convert_to_tensor(indices, name="indices")
        if indices.static_shape is None:
            raise ValueError("batch_gather does not allow indices with unknown shape.")
        return gather(params, indices, batch_dims=len(indices.static_shape) - 1)
