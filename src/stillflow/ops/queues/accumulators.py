"""Accumulators, which gather the gradients that are not stale and give them out combined."""

from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.errors import InvalidArgumentError
from stillflow.graph.kernel import Array, ExternalKernel
from stillflow.graph.registry import BufferAccess
from stillflow.graph.shape_query import scalar
from stillflow.ops.queues.elements import behind, external, shared
from stillflow.ops.queues.monitor import Monitor


def _check_shape(shape: shapes.Shape, wanted: shapes.Shape) -> None:
    if not shapes.compatible(shape, wanted):
        raise InvalidArgumentError.of(
            f"Shape mismatch: expected {shapes.show(wanted)}, got {shapes.show(shape)}"
        )


class Accumulator(Monitor):
    def __init__(self, attrs: dict[str, Any]) -> None:
        super().__init__()
        self.wanted_shape, self.averages = attrs["shape"], attrs["reduction_type"] == "MEAN"
        self.global_step = 0
        self.count = 0
        self.total: Array = None
        self.slices: list[tuple[Array, Array]] = []
        """The rows and values of each sparse gradient."""

    @property
    def height(self) -> int | None:
        return self.wanted_shape[0] if self.wanted_shape else None

    def check_leading_axes(self, shape: shapes.Dims) -> None:
        """A sparse gradient may have more axes than the accumulator's shape."""
        if self.wanted_shape:
            _check_shape(shape, self.wanted_shape + (None,) * (len(shape) - len(self.wanted_shape)))

    def take(self, k: ExternalKernel, required: Array) -> tuple[int, Array, list[tuple[Array, Array]]]:
        if required <= 0:
            raise InvalidArgumentError.of(f"Argument num_required must be positive, but was {required}")
        with self.changing(k, lambda: self.count >= required):
            taken = self.count, self.total, self.slices
            self.count, self.total, self.slices = 0, None, []
            self.global_step += 1
        return taken


def _with_resource_form(op_type: str, shape: Any = None, **traits: Any) -> Any:
    return external(op_type, f"Resource{op_type}", shape=shape, **traits)


@external(
    "ConditionalAccumulator", "ResourceConditionalAccumulator", "SparseConditionalAccumulator", shape=scalar
)
def _accumulator(k: ExternalKernel) -> Accumulator:
    return shared(k, Accumulator, lambda: Accumulator(k.attrs))


@_with_resource_form("AccumulatorNumAccumulated", scalar)
def _count(k: ExternalKernel, handle: Any) -> int:
    return behind(handle, Accumulator).count


@_with_resource_form("AccumulatorSetGlobalStep")
def _set_global_step(k: ExternalKernel, handle: Any, step: Array) -> None:
    with (accumulator := behind(handle, Accumulator)).changing(k):
        accumulator.global_step = step.item()


@_with_resource_form("AccumulatorApplyGradient", buffer=BufferAccess.PUT)
def _apply(k: ExternalKernel, handle: Any, local_step: Array, gradient: Array) -> None:
    with (accumulator := behind(handle, Accumulator)).changing(k):
        if local_step >= accumulator.global_step:
            total = accumulator.total
            _check_shape(gradient.shape, accumulator.wanted_shape if total is None else total.shape)
            accumulator.total = gradient.copy() if total is None else total + gradient
            accumulator.count += 1


@_with_resource_form("AccumulatorTakeGradient", buffer=BufferAccess.TAKE)
def _take(k: ExternalKernel, handle: Any, required: Array) -> Array:
    count, total, _ = (accumulator := behind(handle, Accumulator)).take(k, required)
    return total / count if accumulator.averages else total


@external("SparseAccumulatorApplyGradient", buffer=BufferAccess.PUT)
def _apply_slices(
    k: ExternalKernel, handle: Any, local_step: Array, rows: Array, values: Array, shape: Array
) -> None:
    if rows.ndim != 1:
        raise InvalidArgumentError.of(
            f"Input indices should be vector but received shape: {list(rows.shape)}"
        )
    if not values.ndim:
        raise InvalidArgumentError.of("Values cannot be 0-dimensional.")
    if len(values) != len(rows):
        raise InvalidArgumentError.of(f"Expected {len(rows)} non-empty input values, got {len(values)}")
    with (accumulator := behind(handle, Accumulator)).changing(k):
        if local_step >= accumulator.global_step:
            if k.attrs["has_known_shape"]:
                accumulator.check_leading_axes(tuple(shape.tolist()))
            accumulator.check_leading_axes((None, *values.shape[1:]))
            if accumulator.slices:
                _check_shape((None, *values.shape[1:]), (None, *accumulator.slices[0][1].shape[1:]))
            height = accumulator.height
            if height is not None and (rows >= height).any():
                raise InvalidArgumentError.of(f"Shape mismatch: slice {rows.max()} is not below {height}.")
            accumulator.slices.append((rows.copy(), values.copy()))
            accumulator.count += 1


@external("SparseAccumulatorTakeGradient", buffer=BufferAccess.TAKE)
def _take_slices(k: ExternalKernel, handle: Any, required: Array) -> list[Array]:
    """A row's mean is over the gradients that had that row."""
    accumulator = behind(handle, Accumulator)
    given, values = map(np.concatenate, zip(*accumulator.take(k, required)[2]))
    rows, positions, counts = np.unique(given, return_inverse=True, return_counts=True)
    total = k.scatter(np.zeros((len(rows), *values.shape[1:]), values.dtype), positions, values, "add")
    height = accumulator.height
    combined = (total.T / counts).T if accumulator.averages else total
    return [rows, combined, np.array([-1 if height is None else height, *values.shape[1:]])]
