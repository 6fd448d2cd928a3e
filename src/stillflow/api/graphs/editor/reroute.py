"""Changes which tensors existing ops read. In each pair of arguments, the first takes the second's place."""

from collections.abc import Container, Sequence
from typing import Any

from stillflow.api.graphs.editor.subgraph import SubGraphView, make_view
from stillflow.api.graphs.editor.util import check_graphs, make_list_of_op, make_list_of_t
from stillflow.graph.editing import rewire
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def _check_exchangeable(first: Sequence[Tensor], second: Sequence[Tensor]) -> None:
    if len(first) != len(second):
        raise ValueError(f"The lists of tensors differ in length: {len(first)} and {len(second)}.")
    check_graphs(*first, *second)
    for a, b in zip(first, second):
        if a.dtype.base_dtype != b.dtype.base_dtype or not a.shape.is_compatible_with(b.shape):
            raise ValueError(f"{a!r} and {b!r} differ in type or shape, so neither can stand for the other.")


def _exchange(ts0: Any, ts1: Any, is_mutual: bool, can_modify: Any = None, cannot_modify: Any = None) -> int:
    """Gives the number of inputs that were changed."""
    first, second = make_list_of_t(ts0), make_list_of_t(ts1)
    _check_exchangeable(first, second)
    allowed = None if can_modify is None else set(make_list_of_op(can_modify))
    barred: Container[Operation] = () if cannot_modify is None else set(make_list_of_op(cannot_modify))
    pairs = [*zip(second, first), *(zip(first, second) if is_mutual else ())]
    # All readers are found before any is changed, so that no edge moves twice.
    edges = {
        (op, index): new
        for old, new in pairs
        for op in old.readers
        for index, x in enumerate(op.inputs)
        if x is old and new is not old and op not in barred and (allowed is None or op in allowed)
    }
    for (op, index), new in edges.items():
        if op.signature.input_dtypes(op.attrs)[index].is_ref and not new.dtype.is_ref:
            raise ValueError(f"{op.name!r} changes a variable, so {new.name!r} cannot be its input {index}.")
    rewire((op, index, new) for (op, index), new in edges.items())
    return len(edges)


def swap_ts(ts0: Any, ts1: Any, can_modify: Any = None, cannot_modify: Any = None) -> int:
    return _exchange(ts0, ts1, True, can_modify, cannot_modify)


def reroute_ts(ts0: Any, ts1: Any, can_modify: Any = None, cannot_modify: Any = None) -> int:
    return _exchange(ts0, ts1, False, can_modify, cannot_modify)


def _take_inputs(view: SubGraphView, inputs: list[Tensor]) -> None:
    renamed = {old: new for old, new in zip(view.inputs, inputs) if old in view.passthroughs}
    view.inputs = list(inputs)
    view.outputs = [renamed.get(x, x) for x in view.outputs]
    view.passthroughs = [renamed.get(x, x) for x in view.passthroughs]


def _exchange_inputs(sgv0: Any, sgv1: Any, is_mutual: bool) -> tuple[SubGraphView, SubGraphView]:
    first, second = make_view(sgv0), make_view(sgv1)
    check_graphs(first, second)
    passed_on = [op for view in (first, second) for x in view.passthroughs for op in x.readers]
    _exchange(first.inputs, second.inputs, is_mutual, first.ops + second.ops + passed_on)
    replaced = second.inputs
    _take_inputs(second, first.inputs)
    if is_mutual:
        _take_inputs(first, replaced)
    return first, second


def _exchange_outputs(sgv0: Any, sgv1: Any, is_mutual: bool) -> tuple[SubGraphView, SubGraphView]:
    first, second = make_view(sgv0), make_view(sgv1)
    check_graphs(first, second)
    _exchange(first.outputs, second.outputs, is_mutual, cannot_modify=first.ops + second.ops)
    return first, second


def swap_inputs(sgv0: Any, sgv1: Any) -> tuple[SubGraphView, SubGraphView]:
    return _exchange_inputs(sgv0, sgv1, True)


def reroute_inputs(sgv0: Any, sgv1: Any) -> tuple[SubGraphView, SubGraphView]:
    return _exchange_inputs(sgv0, sgv1, False)


def swap_outputs(sgv0: Any, sgv1: Any) -> tuple[SubGraphView, SubGraphView]:
    return _exchange_outputs(sgv0, sgv1, True)


def reroute_outputs(sgv0: Any, sgv1: Any) -> tuple[SubGraphView, SubGraphView]:
    return _exchange_outputs(sgv0, sgv1, False)


def swap_ios(sgv0: Any, sgv1: Any) -> tuple[SubGraphView, SubGraphView]:
    return swap_inputs(*swap_outputs(sgv0, sgv1))


def reroute_ios(sgv0: Any, sgv1: Any) -> tuple[SubGraphView, SubGraphView]:
    return reroute_inputs(*reroute_outputs(sgv0, sgv1))


def _controls(op: Operation, cops: Any, are_present: bool) -> list[Operation]:
    if not isinstance(op, Operation):
        raise TypeError(f"Expected an Operation, not {type(op).__name__}.")
    op.graph.check_not_finalized()
    controls = list(dict.fromkeys(make_list_of_op(cops, allow_graph=False)))
    check_graphs(op, *controls)
    for control in controls:
        if (control in op.control_inputs) != are_present:
            state = "not" if are_present else "already"
            raise ValueError(f"{control.name!r} is {state} a control input of {op.name!r}.")
    return controls


def remove_control_inputs(op: Operation, cops: Any) -> None:
    for control in _controls(op, cops, are_present=True):
        op.remove_control_input(control)


def add_control_inputs(op: Operation, cops: Any) -> None:
    for control in _controls(op, cops, are_present=False):
        op.add_control_input(control)
