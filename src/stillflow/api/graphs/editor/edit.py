"""Cuts a subgraph out of its graph, and joins subgraphs."""

from typing import Any

from stillflow.api.graphs.editor import reroute
from stillflow.api.graphs.editor.select import check_cios
from stillflow.api.graphs.editor.subgraph import SubGraphView, make_view
from stillflow.api.graphs.editor.util import ControlOutputs, check_graphs, make_placeholder_from_tensor
from stillflow.graph.tensor import Tensor


def detach_control_inputs(sgv: Any) -> None:
    ops = make_view(sgv).ops
    members = set(ops)
    for op in ops:
        reroute.remove_control_inputs(op, [other for other in op.control_inputs if other not in members])


def detach_control_outputs(sgv: Any, control_outputs: ControlOutputs) -> None:
    if not isinstance(control_outputs, ControlOutputs):
        raise TypeError(f"Expected a ControlOutputs, not {type(control_outputs).__name__}.")
    control_outputs.update()
    members = set(make_view(sgv).ops)
    for op in members:
        for follower in set(control_outputs.get(op)) - members:
            reroute.remove_control_inputs(follower, op)


def _stand_ins(tensors: list[Tensor]) -> list[Tensor]:
    if not tensors:
        return []
    with tensors[0].graph.as_default():
        return list(map(make_placeholder_from_tensor, tensors))


def detach_inputs(sgv: Any, control_inputs: bool = False) -> tuple[SubGraphView, list[Tensor]]:
    view = make_view(sgv)
    placeholders = _stand_ins(view.inputs)
    reroute.reroute_inputs(placeholders, view)
    if control_inputs:
        detach_control_inputs(view)
    return view, placeholders


def detach_outputs(sgv: Any, control_outputs: Any = None) -> tuple[SubGraphView, list[Tensor]]:
    view = make_view(sgv)
    members = set(view.ops)
    read = [at for at, x in enumerate(view.outputs) if not members.issuperset(x.readers)]
    view = view.remap_outputs(read)
    placeholders = _stand_ins(view.outputs)
    reroute.reroute_ts(placeholders, view.outputs, cannot_modify=view.ops)
    if control_outputs is not None:
        detach_control_outputs(view, control_outputs)
    return view, placeholders


def detach(
    sgv: Any, control_inputs: bool = False, control_outputs: Any = None, control_ios: Any = None
) -> tuple[Any, list[Tensor], list[Tensor]]:
    control_inputs, control_outputs = check_cios(control_inputs, control_outputs, control_ios)
    _, inputs = detach_inputs(sgv, control_inputs)
    _, outputs = detach_outputs(sgv, control_outputs)
    return sgv, inputs, outputs


def connect(sgv0: Any, sgv1: Any, disconnect_first: bool = False) -> tuple[SubGraphView, SubGraphView]:
    first, second = make_view(sgv0), make_view(sgv1)
    check_graphs(first, second)
    if disconnect_first:
        detach_outputs(first)
    handed_on = SubGraphView()
    handed_on.inputs = list(first.outputs)
    reroute.reroute_inputs(handed_on, second)
    return first, second


def bypass(sgv: Any) -> tuple[SubGraphView, list[Tensor]]:
    view = make_view(sgv)
    sources = list(view.inputs)
    view, placeholders = detach_inputs(view)
    reroute.reroute_ts(sources, view.outputs)
    return view, placeholders
