"""Turns the step statistics of a traced run into a trace for Perfetto or chrome://tracing."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

_LABEL = re.compile(r".* = (\w+)\((.*)\)")


class _Span(NamedTuple):
    name: str
    op_type: str
    inputs: list[str]
    place: dict[str, int]
    start: int
    end: int
    output_bytes: int


def _span(stats: Any, device: int) -> _Span:
    label = _LABEL.fullmatch(stats.timeline_label)
    op_type, inputs = label.groups() if label else ("unknown", "")
    start, place = stats.all_start_micros, {"pid": device, "tid": stats.thread_id}
    size = sum(x.tensor_description.allocation_description.requested_bytes for x in stats.output)
    names = inputs.split(", ") if inputs else []
    return _Span(stats.node_name, op_type, names, place, start, start + stats.all_end_rel_micros, size)


def _edges(spans: Sequence[_Span]) -> Iterator[tuple[int, int]]:
    """Positions of a maker and a reader. In a loop, an op reads what was made last."""
    latest: dict[str, int] = {}
    for position, span in enumerate(spans):
        makers = (name.partition(":")[0] for name in span.inputs)
        yield from ((latest[name], position) for name in makers if name in latest)
        latest[span.name] = position


def _op_events(spans: Sequence[_Span]) -> Iterator[dict[str, Any]]:
    for span in spans:
        inputs = {f"input{index}": name for index, name in enumerate(span.inputs)}
        event = {"ph": "X", "cat": "Op", "name": span.op_type, "ts": span.start, "dur": span.end - span.start}
        yield event | span.place | {"args": {"name": span.name, "op": span.op_type, **inputs}}


def _arrows(spans: Sequence[_Span]) -> Iterator[dict[str, Any]]:
    for number, (maker, reader) in enumerate(_edges(spans)):
        for phase, span in (("s", spans[maker]), ("t", spans[reader])):
            event = {
                "ph": phase,
                "cat": "DataFlow",
                "name": spans[maker].name,
                "id": number,
                "ts": span.start,
            }
            yield event | span.place


def _memory_in_use(spans: Sequence[_Span]) -> Iterator[dict[str, Any]]:
    """An op's outputs count from its start until their last reader ends."""
    last_reader = dict(_edges(spans))
    changes = [(span.start, span.output_bytes) for span in spans]
    changes += [(spans[last_reader.get(at, at)].end, -span.output_bytes) for at, span in enumerate(spans)]
    changes.sort()
    for (when, _), total in zip(changes, itertools.accumulate(size for _, size in changes)):
        yield {"ph": "C", "cat": "Memory", "name": "outputs", "pid": 0, "ts": when, "args": {"bytes": total}}


class Timeline:
    def __init__(self, step_stats: Any, graph: Any = None) -> None:
        self._step_stats = step_stats

    def generate_chrome_trace_format(self, show_dataflow: bool = True, show_memory: bool = False) -> str:
        devices = self._step_stats.dev_stats
        spans = [_span(stats, at) for at, device in enumerate(devices) for stats in device.node_stats]
        spans.sort(key=lambda span: span.start)
        events = [
            {"ph": "M", "name": "process_name", "pid": at, "args": {"name": f"{device.device} Compute"}}
            for at, device in enumerate(devices)
        ]
        events += _op_events(spans)
        if show_dataflow:
            events += _arrows(spans)
        if show_memory:
            events += _memory_in_use(spans)
        return json.dumps({"traceEvents": events})
