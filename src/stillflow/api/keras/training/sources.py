"""Every form of data that `fit`, `evaluate` and `predict` take, as a series of batches."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stillflow.api.keras import sequences
from stillflow.api.keras.session import get_session
from stillflow.api.keras.training.batch import Batch
from stillflow.base import nest
from stillflow.base.errors import OutOfRangeError
from stillflow.graph.convert import is_tensor

Prepare = Callable[..., Batch]
"""Takes `x`, and perhaps `y` and the sample weights."""


class Reading(NamedTuple):
    batch_size: int | None
    steps: int | None
    shuffle: Any
    workers: int
    max_queue_size: int


class Source:
    steps: int | None = None
    """The batches in an epoch. None until the data has been seen to end."""
    samples: int | None = None
    """Set if progress is counted in examples."""
    batch_size: int | None = None
    counts_rows = True
    """Whether a batch counts in the mean training loss by its size, and not as one."""

    def epoch(self) -> Iterator[Batch]:
        raise NotImplementedError


class Arrays(Source):
    def __init__(self, data: Batch, reading: Reading, static_batch_size: int | None) -> None:
        self.data, self._shuffle = data, reading.shuffle
        if static_batch_size is not None and reading.batch_size not in (None, static_batch_size):
            raise ValueError(
                f"The `batch_size` argument value {reading.batch_size} is incompatible with the specified "
                f"batch size of your Input Layer: {static_batch_size}"
            )
        self.steps = reading.steps
        if self.steps is None:
            if not (data.inputs or data.targets):
                raise ValueError(
                    "When a model reads its data from tensors, you should specify the number of steps."
                )
            if not data.size:
                raise ValueError("Empty training data: the arrays have no rows.")
            self.samples, self.batch_size = data.size, reading.batch_size or static_batch_size or 32

    def epoch(self) -> Iterator[Batch]:
        if self.samples is None or self.batch_size is None:
            return itertools.repeat(self.data, self.steps or 0)
        spans: list[Any] = [
            slice(start, start + self.batch_size) for start in range(0, self.samples, self.batch_size)
        ]
        if self._shuffle == "batch":
            spans = [spans[index] for index in np.random.permutation(len(spans))]
        elif self._shuffle:
            order = np.random.permutation(self.samples)
            spans = [order[span] for span in spans]
        return map(self.data.rows, spans)


class Stream(Source):
    """Items that come one at a time. `start` gives a new pass over them, if there can be another."""

    def __init__(
        self, start: Callable[[], Iterator[Any]], prepare: Callable[[Any], Batch], reading: Reading
    ) -> None:
        self._start, self._prepare, self._reading, self.steps = start, prepare, reading, reading.steps
        self._items = start()
        self._first = list(itertools.islice(self._items, 1))
        # A model that is not yet built takes its shapes from the data.
        for item in self._first:
            prepare(item)

    def epoch(self) -> Iterator[Batch]:
        first, self._first = self._first or list(itertools.islice(self._items, 1)), []
        if not first:
            self._items = self._start()
        _, steps, _, workers, depth = self._reading
        rest = sequences.read_ahead(self._items, steps and steps - len(first), workers, depth)
        return map(self._prepare, itertools.chain(first, rest))


class Evaluated(Stream):
    """Items that come out of the graph."""

    counts_rows = False


class Indexed(Source):
    def __init__(
        self, sequence: Any, prepare: Callable[[Any], Batch], reading: Reading, is_built: bool
    ) -> None:
        self._reader = sequences.SequenceReader(
            sequence, bool(reading.shuffle), reading.workers, reading.max_queue_size
        )
        self._prepare, self.steps = prepare, reading.steps or len(sequence)
        if not is_built:
            prepare(sequence[0])

    def epoch(self) -> Iterator[Batch]:
        return map(self._prepare, self._reader.read(self.steps or 0))


def _passes_over(tensors: Any, initializer: Any = None) -> Callable[[], Iterator[Any]]:
    """Evaluates whichever parts are tensors, until one reports the end of its data."""
    leaves = nest.flatten(tensors)

    def start() -> Iterator[Any]:
        session = get_session(leaves)
        if initializer is not None:
            session.run(initializer)
        try:
            while True:
                values = iter(session.run(list(filter(is_tensor, leaves))))
                yield nest.pack_sequence_as(tensors, [next(values) if is_tensor(x) else x for x in leaves])
        except OutOfRangeError:
            return

    return start


def _has_tensors(x: Any) -> bool:
    return is_tensor(x) or (nest.is_sequence(x) and any(map(is_tensor, nest.children(x))))


def is_stream(x: Any) -> bool:
    return sequences.is_sequence(x) or any(
        hasattr(x, name) for name in ("__next__", "get_next", "make_initializable_iterator")
    )


def open_source(model: Any, data: tuple[Any, ...], prepare: Prepare, reading: Reading) -> Source:
    """`data` is `x`, and for training and evaluation `y` and the sample weights."""

    def prepare_item(item: Any) -> Batch:
        # Without targets, a list or a tuple may as well be the model's several inputs.
        whole = not isinstance(item, (tuple, list)) or (
            len(data) == 1 and len(item) == len(model._feed_inputs) > 1 and not nest.is_sequence(item[0])
        )
        parts = (item,) if whole else item
        if not 1 <= len(parts) <= 3:
            raise ValueError(
                "Output of generator should be a tuple `(x, y, sample_weight)` or `(x, y)`. Found "
                f"{len(parts)} items."
            )
        return prepare(*parts[: len(data)])

    x, on_this_thread = data[0], reading._replace(workers=0)
    if not is_stream(x):
        if not _has_tensors(x):
            return Arrays(prepare(*data), reading, model._static_batch_size())
        if reading.steps is None:
            raise ValueError(
                "When using data tensors as input to a model, you should specify the number of steps."
            )
        return Evaluated(_passes_over(data), lambda item: prepare(*item), on_this_thread)
    if any(part is not None for part in data[1:]):
        raise ValueError(
            "`y` and `sample_weight` are not supported with a generator, Sequence or dataset: have it "
            "yield them."
        )
    if sequences.is_sequence(x):
        return Indexed(x, prepare_item, reading, model._is_connected)
    if hasattr(x, "__next__") and not hasattr(x, "get_next"):
        return Stream(lambda: x, prepare_item, reading)
    iterator = x if hasattr(x, "get_next") else x.make_initializable_iterator()
    passes = _passes_over(iterator.get_next(), None if iterator is x else iterator.initializer)
    return Evaluated(passes, prepare_item, on_this_thread)


def whole_steps(steps: float | None) -> int | None:
    """Programs divide a number of examples by the batch size, and pass what comes out."""
    return None if steps is None else math.ceil(steps)


def split(source: Source, fraction: float, reading: Reading, held_out: Reading) -> tuple[Source, Source]:
    """The first rows, and the last `fraction` of them."""
    if not isinstance(source, Arrays):
        raise ValueError("`validation_split` needs arrays. For other data, pass `validation_data`.")
    cut = int(source.data.size * (1 - fraction))
    parts = (slice(cut), reading), (slice(cut, None), held_out)
    first, last = (
        Arrays(source.data.rows(span), how._replace(batch_size=source.batch_size), None)
        for span, how in parts
    )
    return first, last
