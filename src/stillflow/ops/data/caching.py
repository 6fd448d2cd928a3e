"""`Dataset.cache`. Only a pass that reaches the end without an error is kept."""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from stillflow.base import dtypes, files, protos
from stillflow.base.dtypes import DType
from stillflow.base.errors import InvalidArgumentError
from stillflow.base.tensor_proto import from_proto, to_proto
from stillflow.formats.records import RecordWriter, read_records
from stillflow.graph.kernel import Array, Element
from stillflow.ops.data.pipeline import Dataset, Stage, Stream, dataset_op

_SUFFIX = ".elements"


def _tapped(stream: Stream, keep: Callable[[Element], None], finish: Callable[[], None]) -> Stream:
    is_whole = True

    def pull() -> Element | None:
        nonlocal is_whole
        was_whole, is_whole = is_whole, False
        element = next(stream, None)
        if was_whole:
            finish() if element is None else keep(element)
        is_whole = was_whole
        return element

    return iter(pull, None)


def _arrays(values: Sequence[Array], types: Sequence[DType]) -> Iterator[Array]:
    """A sparse component, which is an array of arrays, becomes its shape and then those."""
    for value, dtype in zip(values, types):
        yield from [np.array(value.shape), *value.flat] if dtype is dtypes.variant else [value]


def _component(arrays: Iterator[Array], first: Array, dtype: DType) -> Array:
    if dtype is not dtypes.variant:
        if first.dtype != dtype.numpy:
            raise InvalidArgumentError.of("The cache file holds another dataset's elements: delete it.")
        return first
    return np.fromiter(arrays, object, math.prod(first)).reshape(first)


def _read(path: str, types: Sequence[DType]) -> Stream:
    arrays = (from_proto(protos.TensorProto.FromString(record)) for record in read_records(path))
    while values := [_component(arrays, first, dtype) for dtype, first in zip(types, arrays)]:
        yield values, ()


def _write(stream: Stream, path: str, types: Sequence[DType]) -> Stream:
    partial = files.temporary_name(path)
    writer = RecordWriter(partial)

    def keep(element: Element) -> None:
        for array in _arrays(element[0], types):
            writer.write(to_proto(array).SerializeToString())

    def finish() -> None:
        writer.close()
        files.rename(partial, path, overwrite=True)

    weakref.finalize(writer, files.remove_if_there, partial)
    return _tapped(stream, keep, finish)


@dataset_op("CacheDataset")
def _cache(stage: Stage, source: Dataset, filename: Array) -> Stream:
    if filename.item():
        path, types = files.as_path(filename.item()) + _SUFFIX, stage.attrs["output_types"]
        return _read(path, types) if files.exists(path) else _write(stage.open(source), path, types)
    if stage.dataset.cached is not None:
        return iter(stage.dataset.cached)
    seen: list[Element] = []
    return _tapped(stage.open(source), seen.append, lambda: setattr(stage.dataset, "cached", seen))
