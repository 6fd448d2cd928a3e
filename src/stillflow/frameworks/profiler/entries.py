"""What is known of each op: its counts from the graph, and its time and memory from traced runs."""

import sys
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from stillflow.api.graphs.editor.transform import Transformer, copy_op_handler
from stillflow.base import protos, shapes
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.profiler.flops import float_operations
from stillflow.graph.graph import Graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

TRAINABLE_VARIABLES = "_trainable_variables"


@dataclass
class Entry:
    name: str
    types: list[str]
    """The op's own comes first."""
    op: Operation | None = None
    """A run also has entries for planning, compiling and compiled segments."""
    measures: Counter[str] = field(default_factory=Counter)
    """By the names of the fields of the result's messages."""
    devices: list[str] = field(default_factory=list)


def _timings(runs: Collection[Any]) -> list[tuple[str, Any]]:
    return [
        (device.device, x) for run in runs for device in run.step_stats.dev_stats for x in device.node_stats
    ]


def _with_shapes_of(graph: Graph, runs: Collection[Any]) -> Graph:
    """A copy that knows the shapes that the runs saw, and so those inside their compiled segments."""
    seen = {
        f"{timing.node_name}:{output.slot}": TensorShape(output.tensor_description.shape)
        for _, timing in _timings(runs)
        for output in timing.output
    }
    fed = (node for run in runs for node in run.cost_graph.node if node.output_info)
    seen |= {f"{node.name}:0": TensorShape(node.output_info[0].shape) for node in fed}

    def copy_op(info: Any, op: Operation, inputs: list[Tensor]) -> tuple[Operation, list[Tensor]]:
        made, outputs = copy_op_handler(info, op, inputs, copy_shape=True)
        made.origin = op.origin
        for original, output in zip(op.outputs, outputs):
            if original.name in seen and output.shape.is_compatible_with(seen[original.name]):
                output.set_shape(seen[original.name])
        return made, outputs

    copier, copied = Transformer(), Graph()
    copier.transform_op_handler = copy_op
    try:
        copier(graph, copied, "")
    except ValueError:
        return graph  # a part that did not run cannot take these shapes
    return copied


def _counted(op: Operation, trainable: Collection[str], float_ops: int) -> Entry:
    types = [op.type, TRAINABLE_VARIABLES] if op.name in trainable else [op.type]
    # As in 1.15, whatever declares a shape has parameters, a placeholder too.
    shape = op.attrs.get("shape") if op.signature.attr_types.get("shape") == "shape" else None
    return Entry(op.name, types, op, Counter(parameters=shapes.size_of(shape) or 0, float_ops=float_ops))


def _add_runs(entries: dict[str, Entry], runs: Collection[Any]) -> None:
    """Times and sizes are the means over the runs."""
    sums: dict[str, Counter[str]] = {}
    for device, timing in _timings(runs):
        name = timing.node_name
        kind = timing.timeline_label.partition(" = ")[2].partition("(")[0]
        entry = entries.setdefault(name, Entry(name, [kind or name]))
        if (device := device.lower()) not in entry.devices:
            entry.devices.append(device)
            entry.types.append(device)
        outputs = (x.tensor_description.allocation_description.requested_bytes for x in timing.output)
        sums.setdefault(name, Counter()).update(
            run_count=1,
            exec_micros=timing.all_end_rel_micros,
            cpu_exec_micros=timing.all_end_rel_micros,
            requested_bytes=sum(x.total_bytes for x in timing.memory),
            peak_bytes=sum(x.peak_bytes for x in timing.memory),
            residual_bytes=sum(x.live_bytes for x in timing.memory),
            output_bytes=sum(outputs),
        )
    for name, measures in sums.items():
        entries[name].measures.update({key: -(-value // len(runs)) for key, value in measures.items()})


def gather(graph: Graph, runs: Collection[Any] = (), op_log: Any = None) -> list[Entry]:
    """`op_log` adds types to ops, and gives their float operations."""
    trainable = {x.op.name for x in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)}
    shaped = _with_shapes_of(graph, runs) if runs else graph
    counts = {op: float_operations(op) for op in shaped.get_operations()}
    if unknown := list(counts.values()).count(None):
        print(f"{unknown} ops no flops stats due to incomplete shapes.", file=sys.stderr)
    entries = {op.name: _counted(op, trainable, count or 0) for op, count in counts.items()}
    _add_runs(entries, runs)
    for logged in op_log.log_entries if op_log else ():
        if (entry := entries.get(logged.name)) is not None:
            entry.types += logged.types
            entry.measures["float_ops"] = logged.float_ops or entry.measures["float_ops"]
    return list(entries.values())


def merge_default_with_oplog(
    graph: Graph,
    op_log: Any = None,
    run_meta: Any = None,
    add_trace: bool = True,
    add_trainable_var: bool = True,
) -> Any:
    merged, texts = protos.OpLogProto(), {"none": 0}
    for entry in gather(graph, [run_meta] if run_meta else [], op_log):
        skipped = [*entry.devices, *([] if add_trainable_var else [TRAINABLE_VARIABLES])]
        types = [kind for kind in entry.types[1:] if kind not in skipped]
        if entry.op is None or not (add_trace or types or entry.measures["float_ops"]):
            continue
        logged = merged.log_entries.add(name=entry.name, types=types, float_ops=entry.measures["float_ops"])
        for path, number, function, line in entry.op.traceback if add_trace else ():
            ids = [texts.setdefault(text, len(texts)) for text in (path, function, line)]
            logged.code_def.traces.add(file_id=ids[0], lineno=number, function_id=ids[1], line_id=ids[2])
    merged.id_to_string.update({number: text for text, number in texts.items()})
    return merged
