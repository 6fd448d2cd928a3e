"""Maps a simple function over many small elements at once, where that cannot change the results.

Parsing a record and scaling its pixels is a handful of ops on little data, so that calling them costs
more than they do. Here each op is called once for a chunk of elements, stacked along a new first axis.
A chunk that fails in any way is mapped again one element at a time, which gives the usual errors.
"""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.base import nest
from stillflow.base.arguments import as_list
from stillflow.base.errors import OpError
from stillflow.graph.functions import Body
from stillflow.graph.host_kernel import HostKernel
from stillflow.graph.kernel import Array, Element
from stillflow.graph.operation import Operation
from stillflow.graph.registry import RULES, Effect
from stillflow.graph.shape_query import ShapeQuery, broadcast_inputs
from stillflow.graph.tensor import Tensor
from stillflow.ops.data.pipeline import Dataset, Stream, flattened, functions_of, operations_called
from stillflow.ops.queues.elements import stacked

_CHUNK_BYTES = 1 << 19
_MOST = 128

# Their kernels treat any leading axes of the first input as a batch.
_BATCH_FIRST = {
    *("Cast", "Bitcast", "Neg", "Abs", "Square", "Sqrt", "Floor", "Round", "LogicalNot", "OneHot"),
    *("ParseSingleExample", "DecodeRaw", "DecodeCSV", "StringToNumber"),
}
_RESHAPES = {"Identity", "Reshape", "ExpandDims", "Squeeze"}
# These only move the elements of the given inputs.
_MOVERS = {"Pack": slice(None), "ConcatV2": slice(-1)} | dict.fromkeys(
    ("StridedSlice", "Slice", "Transpose", "Unpack", "ReverseV2"), slice(1)
)


def _is_chunkable(op: Operation, varying: Sequence[bool]) -> bool:
    if op.type in _MOVERS:
        return sum(varying[_MOVERS[op.type]]) == sum(varying)
    if RULES[op.type].shape is broadcast_inputs:
        return True
    is_ragged = op.attrs.get("sparse_keys") or any(
        None in shape for shape in op.attrs.get("dense_shapes", ())
    )
    is_known = op.type in _RESHAPES or (op.type in _BATCH_FIRST and op.attrs.get("axis", -1) == -1)
    return is_known and not is_ragged and not any(varying[1:])


def _call(op: Operation, inputs: Sequence[Array]) -> list[Array]:
    results = RULES[op.type].kernel(HostKernel(op), *inputs)  # type: ignore[misc]
    return as_list(results)


def _moved(op: Operation, inputs: list[Array], rows: list[Array], count: int) -> list[Array]:
    """Runs the kernel on the positions of one element's values, and looks those up in every element."""
    moved = range(len(inputs))[_MOVERS[op.type]]
    starts = itertools.accumulate((rows[at].size for at in moved), initial=0)
    positions = [np.arange(rows[at].size).reshape(rows[at].shape) + start for at, start in zip(moved, starts)]
    flat = [np.broadcast_to(inputs[at], (count, *rows[at].shape)).reshape(count, -1) for at in moved]
    table = np.concatenate(flat, 1)
    return [table.take(found, 1) for found in _call(op, [*positions, *inputs[len(moved) :]])]


def _apply(op: Operation, inputs: list[Array], varying: list[bool], count: int) -> list[Array]:
    rows = [value[0, ...] if varies else value for value, varies in zip(inputs, varying)]
    known = [None if varies else value for value, varies in zip(inputs, varying)]
    rule = RULES[op.type].shape
    shape: Any = rule and rule(ShapeQuery(op, [row.shape for row in rows], known))
    if not any(varying) or op.type in _BATCH_FIRST:
        return _call(op, inputs)
    if op.type in _MOVERS:
        return _moved(op, inputs, rows, count)
    if op.type in _RESHAPES:
        return [inputs[0].reshape(count, *shape)]
    lift = [
        np.expand_dims(x, tuple(range(1, len(shape) + 2 - x.ndim))) if v else x
        for x, v in zip(inputs, varying)
    ]
    return _call(op, lift)


class ChunkFunction:
    def __init__(self, body: Body, captured: Sequence[Any]) -> None:
        self._body, self._captured = body, captured
        self._varying = set(body.arguments[: len(body.arguments) - len(captured)])
        self._ops = [op for op in body.graph.get_operations() if op.type != "Placeholder"]
        self.is_possible = (
            all(type(value) is np.ndarray for value in captured)
            and all(tensor.dtype.is_numpy_compatible for tensor in body.arguments + body.results)
            and all(map(self._admit, self._ops))
        )

    def _admit(self, op: Operation) -> bool:
        if op.type in ("Const", "Identity"):
            self._varying.update(x for x in op.outputs if self._varying.intersection(op.inputs))
            return True
        if op.type not in RULES or RULES[op.type].effect is not Effect.PURE or RULES[op.type].kernel is None:
            return False
        if any(varying := [tensor in self._varying for tensor in op.inputs]):
            self._varying.update(op.outputs)
        return not any(varying) or _is_chunkable(op, varying)

    def __call__(self, chunk: list[Element]) -> list[Element]:
        values: dict[Tensor, Array] = dict(zip(self._body.arguments, [*stacked(chunk)[0], *self._captured]))
        for op in self._ops:
            inputs = [op.attrs["value"]] if op.type == "Const" else [values[tensor] for tensor in op.inputs]
            if op.type not in ("Const", "Identity"):
                inputs = _apply(op, inputs, [tensor in self._varying for tensor in op.inputs], len(chunk))
            values.update((x, np.asarray(result, x.dtype.numpy)) for x, result in zip(op.outputs, inputs))
        # Copies, since a view that waits in a buffer would keep its whole chunk alive.
        columns = [
            [values[x][row, ...].copy() for row in range(len(chunk))]
            if x in self._varying
            else [values[x]] * len(chunk)
            for x in self._body.results
        ]
        return list(zip(zip(*columns), [sources for _, sources in chunk]))


def can_read_ahead(dataset: Dataset) -> bool:
    """Whether nobody can tell when a dataset's elements are made."""
    if dataset.kind == "Listed":
        return True
    ops = operations_called(functions_of(dataset.k.op))
    return not any(op.op_def.is_stateful and "Dataset" not in op.type for op in ops) and all(
        can_read_ahead(x) if isinstance(x, Dataset) else isinstance(x, (np.ndarray, int, float))
        for x in nest.flatten(dataset.arguments)
    )


def _size(element: Element) -> int:
    return sum(sum(map(len, x.flat)) if x.dtype.hasobject else x.nbytes for x in element[0])


def _raising(error: OpError) -> Stream:
    raise error
    yield


def map_in_chunks(one: Callable[[Element], Element], many: ChunkFunction, stream: Stream) -> Stream:
    count = 1

    def resize(element: Element, result: Element) -> None:
        nonlocal count
        count = min(_CHUNK_BYTES // (_size(element) + _size(result) + 1) + 1, 4 * count, _MOST)

    def alone(element: Element) -> Element:
        resize(element, result := one(element))
        return result

    def mapped(chunk: list[Element]) -> Stream:
        if len(chunk) > 1:
            with contextlib.suppress(OpError, ValueError, IndexError), np.errstate(all="ignore"):
                results = many(chunk)
                resize(chunk[-1], results[-1])
                return iter(results)
        return map(alone, chunk)

    def next_chunk() -> Stream | None:
        chunk: list[Element] = []
        try:
            chunk.extend(itertools.islice(stream, count))
        except OpError as error:
            return flattened(iter([map(one, chunk), _raising(error)]))
        return mapped(chunk) if chunk else None

    return flattened(iter(next_chunk, None))
