"""Fills `RunMetadata.step_stats`. A traced run takes its usual course, so a compiled segment is one entry."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stillflow.base.tensor_shape import shape_proto
from stillflow.graph.operation import Operation
from stillflow.runtime.timing.timer import Timers, Work, timed

_DEVICE = "/job:localhost/replica:0/task:0/device:CPU:0"
_OWN_TYPES = {Work.PLANNING: "_Plan", Work.COMPILING: "_XlaCompile", Work.COMPILED: "_XlaRun"}


def _describe_op(stats: Any, op: Operation, values: Sequence[Any]) -> None:
    inputs = ", ".join(tensor.name.removesuffix(":0") for tensor in op.inputs)
    stats.node_name, stats.timeline_label = op.name, f"{op.name} = {op.type}({inputs})"
    for tensor, value in zip(op.outputs, values):
        if isinstance(value, np.ndarray):
            description = stats.output.add(slot=tensor.value_index).tensor_description
            description.dtype = tensor.dtype.base_dtype.as_datatype_enum
            description.shape.CopyFrom(shape_proto(value.shape))
            description.allocation_description.requested_bytes = value.nbytes
            description.allocation_description.allocator_name = "cpu"
    if size := sum(x.tensor_description.allocation_description.requested_bytes for x in stats.output):
        stats.memory.add(allocator_name="cpu", total_bytes=size, peak_bytes=size, live_bytes=size)


class _StepTimer:
    def __init__(self, step_stats: Any) -> None:
        self._entries = step_stats.dev_stats.add(device=_DEVICE).node_stats
        self._epoch = time.time_ns() - time.perf_counter_ns()

    @contextlib.contextmanager
    def span(self, work: Work, subject: Any = None) -> Iterator[list[Any]]:
        profile = Timers.whole_process
        with profile.span(work, subject) if profile else contextlib.nullcontext([]) as values:
            start = time.perf_counter_ns()
            yield values
            nanos = time.perf_counter_ns() - start
        stats = self._entries.add(thread_id=threading.get_native_id())
        stats.all_start_nanos = self._epoch + start
        stats.all_start_micros = stats.all_start_nanos // 1000
        stats.op_end_rel_nanos = stats.all_end_rel_nanos = nanos
        stats.op_end_rel_micros = stats.all_end_rel_micros = -(-nanos // 1000)
        if work is Work.HOST_OP:
            _describe_op(stats, subject, values)
        else:
            stats.node_name = "_".join([_OWN_TYPES[work], *(subject or "").split()])
            stats.timeline_label = f"{stats.node_name} = {_OWN_TYPES[work]}()"

    def note_cut(self, op: Operation, reason: str) -> None:
        if Timers.whole_process:
            Timers.whole_process.note_cut(op, reason)


@contextlib.contextmanager
def observed_run(fetches: Sequence[Any], options: Any, run_metadata: Any) -> Iterator[None]:
    """Around a `Session.run` that is profiled, or that is given metadata to fill."""
    if run_metadata is not None:
        run_metadata.Clear()
    is_traced = run_metadata is not None and options is not None and options.trace_level
    token = Timers.this_run.set(None)
    try:
        with timed(Work.RUN, fetches):
            if is_traced:
                Timers.this_run.set(_StepTimer(run_metadata.step_stats))
            yield
    finally:
        Timers.this_run.reset(token)
