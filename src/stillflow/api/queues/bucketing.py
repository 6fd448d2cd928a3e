"""`tf.contrib.training.bucket`: batches whose examples all come from one of several queues."""

from collections.abc import Sequence
from typing import Any

from stillflow.api.grouping import group
from stillflow.api.math.reductions import reduce_sum
from stillflow.api.queues.batching import Examples, dequeue_batch, fifo_queue, if_kept
from stillflow.api.queues.producers import summarize_fullness
from stillflow.api.queues.queues import PaddingFIFOQueue, QueueBase
from stillflow.api.queues.runners import QueueRunner, add_queue_runner
from stillflow.base import dtypes, nest
from stillflow.base import shapes as shape_algebra
from stillflow.base.errors import CancelledError, OutOfRangeError
from stillflow.graph.basics import cast
from stillflow.graph.convert import constant, convert_to_tensor
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def bucket_of(length: Any, boundaries: Sequence[int]) -> Tensor:
    """How many of the boundaries are at most `length`."""
    reached = constant(list(boundaries), dtypes.int64) <= cast(convert_to_tensor(length), dtypes.int64)
    return reduce_sum(cast(reached, dtypes.int64))


def _for_each_bucket(value: Any, count: int, what: str) -> list[Any]:
    values = list(value) if isinstance(value, (list, tuple)) else [value] * count
    if len(values) != count:
        raise ValueError(f"If {what} is a list it must have num_buckets ({count}) elements.")
    return values


def bucket(
    tensors: Any,
    which_bucket: Any,
    batch_size: Any,
    num_buckets: int,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Any = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    sizes = _for_each_bucket(batch_size, num_buckets, "batch_size")
    capacities = _for_each_bucket(bucket_capacities or capacity, num_buckets, "bucket_capacities")
    with name_scope(name, "bucket", nest.flatten(tensors)):
        examples, which = Examples([tensors], shapes), convert_to_tensor(which_bucket)

        def make(kind: Any, room: int, types: Any, sizes: Any, label: str) -> QueueBase:
            return kind(room, types, sizes, shared_name=shared_name and f"{shared_name}_{label}", name=label)

        kind = fifo_queue(dynamic_pad)
        queues = [
            make(kind, x, examples.dtypes, examples.shapes, f"bucket_queue_{i}")
            for i, x in enumerate(capacities)
        ]
        batches = [
            nest.flatten(dequeue_batch(*pair, allow_smaller_final_batch, None)) for pair in zip(queues, sizes)
        ]
        common = [shape_algebra.common(x.static_shape for x in alike) for alike in zip(*batches)]
        top = make(PaddingFIFOQueue, capacity, [dtypes.int32, *examples.dtypes], [(), *common], "top_queue")
        keep = convert_to_tensor(keep_input, dtypes.bool)
        enqueue = if_kept(keep, lambda: QueueBase.from_list(which, queues).enqueue(examples.lists[0]))
        close, cancel = (group(*(queue.close(cancels) for queue in queues)) for cancels in (False, True))
        ends = (OutOfRangeError, CancelledError)
        add_queue_runner(QueueRunner(queues[0], [enqueue] * num_threads, close, cancel, ends))
        forward = [top.enqueue([index, *batch]) for index, batch in enumerate(batches)]
        add_queue_runner(QueueRunner(top, forward, queue_closed_exception_types=ends))
        summarize_fullness(f"bucket/top_queue/fraction_of_{capacity}_full", top.size(), capacity)
        index, *batch = top.dequeue(name="dequeue_top")
        restored = examples.restored(batch)
        return index, restored if nest.is_sequence(restored) else [restored]


def bucket_by_sequence_length(
    input_length: Any,
    tensors: Any,
    batch_size: Any,
    bucket_boundaries: Sequence[int],
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Any = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    if not isinstance(bucket_boundaries, (list, tuple)):
        raise TypeError(f"bucket_boundaries must be a list or tuple, but received: {bucket_boundaries}")
    if not bucket_boundaries or list(bucket_boundaries) != sorted(set(bucket_boundaries)):
        raise ValueError(f"bucket_boundaries must be increasing and not empty: {bucket_boundaries}")
    keys = sorted(tensors, key=str) if isinstance(tensors, dict) else None
    listed = list(tensors) if keys is None else [tensors[key] for key in keys]
    with name_scope(name, "bucket_by_sequence_length", [input_length, *listed]):
        _, (lengths, *batch) = bucket(
            [input_length, *listed],
            bucket_of(input_length, bucket_boundaries),
            batch_size,
            len(bucket_boundaries) + 1,
            num_threads,
            capacity,
            bucket_capacities,
            None if shapes is None else [(), *shapes],
            dynamic_pad,
            allow_smaller_final_batch,
            keep_input,
            shared_name,
        )
    return lengths, batch if keys is None else dict(zip(keys, batch))
