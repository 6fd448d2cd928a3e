"""slim's input pipeline: readers that work side by side, and the providers of decoded records."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stillflow.api.math.arithmetic import add_n
from stillflow.api.queues.batching import fifo_queue
from stillflow.api.queues.producers import string_input_producer, summarize_fullness
from stillflow.api.queues.queues import FIFOQueue, QueueBase, RandomShuffleQueue
from stillflow.api.queues.readers import ReaderBase
from stillflow.api.queues.runners import QueueRunner, add_queue_runner
from stillflow.base import dtypes as dtype_table
from stillflow.base import files
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def prefetch_queue(
    tensors: Any,
    capacity: int = 8,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> QueueBase:
    names = list(tensors) if isinstance(tensors, Mapping) else None
    listed = list(tensors if names is None else tensors.values())
    with name_scope(name, "prefetch_queue", listed):
        types, shapes = [tensor.dtype for tensor in listed], [tensor.shape for tensor in listed]
        queue = fifo_queue(dynamic_pad)(capacity, types, shapes, names, shared_name)
        add_queue_runner(QueueRunner(queue, [queue.enqueue(tensors)] * num_threads))
        summarize_fullness(f"fraction_of_{capacity}_full", queue.size(), capacity)
        return queue


class ParallelReader(ReaderBase):
    def __init__(
        self,
        reader_class: Callable[..., ReaderBase],
        common_queue: QueueBase,
        num_readers: int = 4,
        reader_kwargs: Any = None,
    ) -> None:
        if len(common_queue.dtypes) != 2 or common_queue.dtypes[0] is not dtype_table.string:
            raise TypeError("common_queue must hold pairs of a string key and a value.")
        self._readers = [reader_class(**(reader_kwargs or {})) for _ in range(num_readers)]
        self.common_queue, self.num_readers = common_queue, num_readers

    def _fed_from(self, queue: Any) -> QueueBase:
        enqueues = [self.common_queue.enqueue(reader.read(queue)) for reader in self._readers]
        add_queue_runner(QueueRunner(self.common_queue, enqueues))
        return self.common_queue

    def read(self, queue: Any, name: str | None = None) -> Any:
        return self._fed_from(queue).dequeue(name)

    def read_up_to(self, queue: Any, num_records: Any, name: str | None = None) -> Any:
        return self._fed_from(queue).dequeue_up_to(num_records, name)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        return add_n([reader.num_records_produced() for reader in self._readers], name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        return add_n([reader.num_work_units_completed() for reader in self._readers], name)


def get_data_files(data_sources: Any) -> list[str]:
    if isinstance(data_sources, (list, tuple)):
        found = [path for source in data_sources for path in get_data_files(source)]
    else:
        pattern = files.as_path(data_sources)
        found = files.glob(pattern) if any(mark in pattern for mark in "*?[") else [pattern]
    if not found:
        raise ValueError(f"No data files found in {data_sources}")
    return found


def parallel_read(
    data_sources: Any,
    reader_class: Callable[..., ReaderBase],
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Any = None,
    shuffle: bool = True,
    dtypes: Any = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: str | None = None,
) -> Any:
    paths, types = get_data_files(data_sources), dtypes or [dtype_table.string] * 2
    with name_scope(scope, "parallel_read"):
        names = string_input_producer(paths, num_epochs, shuffle, seed, name="filenames")
        common = (
            RandomShuffleQueue(capacity, min_after_dequeue, types, seed=seed, name="common_queue")
            if shuffle
            else FIFOQueue(capacity, types, name="common_queue")
        )
        summarize_fullness(f"fraction_of_{capacity}_full", common.size(), capacity)
        return ParallelReader(reader_class, common, num_readers, reader_kwargs).read(names)


def single_pass_read(
    data_sources: Any,
    reader_class: Callable[..., ReaderBase],
    reader_kwargs: Any = None,
    scope: str | None = None,
) -> Any:
    paths = get_data_files(data_sources)
    with name_scope(scope, "single_pass_read"):
        names = string_input_producer(paths, num_epochs=1, shuffle=False, capacity=1, name="filenames")
        return reader_class(**(reader_kwargs or {})).read(names)


class Dataset:
    def __init__(
        self,
        data_sources: Any,
        reader: Any,
        decoder: Any,
        num_samples: int,
        items_to_descriptions: Any,
        **kwargs: Any,
    ) -> None:
        self.data_sources, self.reader, self.decoder = data_sources, reader, decoder
        self.num_samples, self.items_to_descriptions = num_samples, items_to_descriptions
        vars(self).update(kwargs)


class DataProvider:
    def __init__(self, items_to_tensors: Mapping[str, Any], num_samples: int) -> None:
        self._items_to_tensors, self._num_samples = items_to_tensors, num_samples

    def get(self, items: Sequence[str]) -> list[Any]:
        if not isinstance(items, (list, tuple)) or not set(items) <= set(self.list_items()):
            raise ValueError(f"items must be a list of some of {self.list_items()}, not {items!r}.")
        return [self._items_to_tensors[item] for item in items]

    def list_items(self) -> list[str]:
        return list(self._items_to_tensors)

    def num_samples(self) -> int:
        return self._num_samples


class DatasetDataProvider(DataProvider):
    def __init__(
        self,
        dataset: Dataset,
        num_readers: int = 1,
        reader_kwargs: Any = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        common_queue_min: int = 128,
        record_key: str = "record_key",
        seed: int | None = None,
        scope: str | None = None,
    ) -> None:
        reading = dataset.data_sources, dataset.reader, num_epochs, num_readers, reader_kwargs, shuffle
        key, record = parallel_read(*reading, None, common_queue_capacity, common_queue_min, seed, scope)
        items = list(dataset.decoder.list_items())
        if record_key in items:
            raise ValueError(
                f"The record_key {record_key!r} is already the name of one of the decoder's items."
            )
        decoded = dict(zip(items, dataset.decoder.decode(record, items)))
        super().__init__(decoded | {record_key: key}, dataset.num_samples)
