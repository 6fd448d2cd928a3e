"""Picks ops and tensors by name, by a test, or by walking the graph."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from stillflow.api.graphs.editor.util import (
    ControlOutputs,
    get_consuming_ops,
    get_generating_ops,
    get_unique_graph,
    is_iterable,
    make_list_of_op,
    make_list_of_t,
)
from stillflow.base.arguments import not_supported
from stillflow.graph.graph import Graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import reachable

OpTest: TypeAlias = Callable[[Operation], bool]


def can_be_regex(obj: Any) -> bool:
    return isinstance(obj, (str, re.Pattern))


def make_regex(obj: Any) -> re.Pattern[str]:
    if not can_be_regex(obj):
        raise ValueError(f"Expected a string or a regular expression, not {type(obj).__name__}.")
    return re.compile(obj)


def filter_ops(ops: Any, positive_filter: Any) -> list[Operation]:
    return [op for op in make_list_of_op(ops) if positive_filter is True or positive_filter(op)]


def filter_ts(ops: Any, positive_filter: Any) -> list[Tensor]:
    listed = make_list_of_op(ops)
    tensors = dict.fromkeys(
        [x for op in listed for x in op.inputs] + [x for op in listed for x in op.outputs]
    )
    return [x for x in tensors if positive_filter is True or positive_filter(x)]


def filter_ops_from_regex(ops: Any, regex: Any) -> list[Operation]:
    pattern = make_regex(regex)
    return filter_ops(ops, lambda op: pattern.search(op.name))


def filter_ts_from_regex(ops: Any, regex: Any) -> list[Tensor]:
    pattern = make_regex(regex)
    return filter_ts(ops, lambda tensor: pattern.search(tensor.name))


def get_name_scope_ops(ops: Any, scope: str) -> list[Operation]:
    return filter_ops_from_regex(ops, f"^{scope.removesuffix('/')}(/.*)?$")


def check_cios(
    control_inputs: bool = False, control_outputs: ControlOutputs | None = None, control_ios: Any = None
) -> tuple[bool, ControlOutputs | None]:
    """Which control edges to follow. `control_ios` stands for both directions."""
    if control_ios is not None:
        if control_outputs is not None:
            raise ValueError("Give control_outputs or control_ios, not both.")
        control_inputs, control_outputs = True, control_ios
    if control_outputs is None:
        return control_inputs, None
    if not isinstance(control_outputs, ControlOutputs):
        raise TypeError(f"Expected a ControlOutputs, not {type(control_outputs).__name__}.")
    return control_inputs, control_outputs.update()


def get_ops_ios(
    ops: Any, control_inputs: bool = False, control_outputs: Any = None, control_ios: Any = None
) -> list[Operation]:
    control_inputs, control_outputs = check_cios(control_inputs, control_outputs, control_ios)
    found: list[Operation] = []
    for op in make_list_of_op(ops):
        found += get_generating_ops(op.inputs) + get_consuming_ops(op.outputs)
        if control_outputs is not None:
            found += control_outputs.get(op)
        if control_inputs:
            found += op.control_inputs
    return list(dict.fromkeys(found))


def compute_boundary_ts(ops: Any) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
    """The tensors that enter `ops`, those that leave or end there, and those that pass between them."""
    members = dict.fromkeys(make_list_of_op(ops))
    read = dict.fromkeys(x for op in members for x in op.inputs)
    entering = [x for x in read if x.op not in members]
    between = [x for x in read if x.op in members]
    outputs = (x for op in members for x in op.outputs)
    leaving = [x for x in outputs if x not in read or any(op not in members for op in x.readers)]
    return entering, leaving, between


def get_within_boundary_ops(
    ops: Any,
    seed_ops: Any,
    boundary_ops: Any = (),
    inclusive: bool = True,
    control_inputs: bool = False,
    control_outputs: Any = None,
    control_ios: Any = None,
) -> list[Operation]:
    controls = check_cios(control_inputs, control_outputs, control_ios)
    make_list_of_op(ops)
    seeds, boundary = make_list_of_op(seed_ops, allow_graph=False), set(make_list_of_op(boundary_ops))
    if not boundary.isdisjoint(seeds):
        raise ValueError("The boundary holds one of the seeds.")
    found = reachable(seeds, lambda op: () if op in boundary else get_ops_ios(op, *controls))
    return [op for op in found if inclusive or op not in boundary]


def _walk(
    seeds: Any,
    ops_of: Callable[[Any], list[Operation]],
    neighbours: Callable[[Operation], Iterable[Operation]],
    inclusive: bool,
    within_ops: Any,
    within_ops_fn: OpTest | None,
) -> list[Operation]:
    """`ops_of` gives the ops to start from where the seeds are tensors."""
    seeds = list(seeds) if is_iterable(seeds) else [seeds]
    are_tensors = bool(seeds) and isinstance(seeds[0], Tensor)
    starts = ops_of(seeds) if are_tensors else make_list_of_op(seeds, allow_graph=False)
    within = set(make_list_of_op(within_ops, allow_graph=False)) if within_ops else None
    if within is not None:
        starts = [op for op in starts if op in within]

    def is_open(op: Operation) -> bool:
        return (within is None or op in within) and (within_ops_fn is None or within_ops_fn(op))

    found = reachable(starts, lambda op: filter(is_open, neighbours(op)))
    return found if inclusive else found[len(set(starts)) :]


def get_forward_walk_ops(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Any = None,
    within_ops_fn: OpTest | None = None,
    stop_at_ts: Any = (),
    control_outputs: Any = None,
) -> list[Operation]:
    _, followers = check_cios(False, control_outputs)
    stops = set(make_list_of_t(stop_at_ts))

    def later(op: Operation) -> list[Operation]:
        readers = [reader for x in op.outputs if x not in stops for reader in x.readers]
        return readers if followers is None else [*readers, *followers.get(op)]

    return _walk(seed_ops, get_consuming_ops, later, inclusive, within_ops, within_ops_fn)


def get_backward_walk_ops(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Any = None,
    within_ops_fn: OpTest | None = None,
    stop_at_ts: Any = (),
    control_inputs: bool = False,
) -> list[Operation]:
    stops = set(make_list_of_t(stop_at_ts))

    def earlier(op: Operation) -> list[Operation]:
        sources = [x.op for x in op.inputs if x not in stops]
        return sources + op.control_inputs if control_inputs else sources

    return _walk(seed_ops, get_generating_ops, earlier, inclusive, within_ops, within_ops_fn)


def get_backward_walk_ops_of_selector(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Any = None,
    within_ops_fn: OpTest | None = None,
    stop_at_ts: Any = (),
    control_inputs: bool = False,
    only_differentiable: bool = False,
) -> list[Operation]:
    """The form that `python.ops.op_selector` has."""
    if only_differentiable:
        not_supported("only_differentiable=True")
    return get_backward_walk_ops(seed_ops, inclusive, within_ops, within_ops_fn, stop_at_ts, control_inputs)


def _joined_walks(name: str, join: Callable[[list[Operation], list[Operation]], list[Operation]]) -> Any:
    def walks(
        forward_seed_ops: Any,
        backward_seed_ops: Any,
        forward_inclusive: bool = True,
        backward_inclusive: bool = True,
        within_ops: Any = None,
        within_ops_fn: OpTest | None = None,
        control_inputs: bool = False,
        control_outputs: Any = None,
        control_ios: Any = None,
    ) -> list[Operation]:
        control_inputs, control_outputs = check_cios(control_inputs, control_outputs, control_ios)
        limits = within_ops, within_ops_fn, ()
        return join(
            get_forward_walk_ops(forward_seed_ops, forward_inclusive, *limits, control_outputs),
            get_backward_walk_ops(backward_seed_ops, backward_inclusive, *limits, control_inputs),
        )

    walks.__name__ = walks.__qualname__ = name
    return walks


def _in_both(first: list[Operation], second: list[Operation]) -> list[Operation]:
    return list(filter(set(second).__contains__, first))


get_walks_intersection_ops = _joined_walks("get_walks_intersection_ops", _in_both)
get_walks_union_ops = _joined_walks("get_walks_union_ops", lambda a, b: list(dict.fromkeys(a + b)))


def _select(
    kind: type,
    arguments: Iterable[Any],
    is_marked_only: bool,
    graph: Graph | None = None,
    positive_filter: Callable[[Any], bool] | None = None,
) -> list[Any]:
    """A pattern that begins with `(?#ops)` or `(?#ts)` selects only that kind."""
    if graph is not None and not isinstance(graph, Graph):
        raise TypeError(f"Expected a graph, not {type(graph).__name__}.")
    own, other = ("(?#ops)", "(?#ts)") if kind is Operation else ("(?#ts)", "(?#ops)")
    found: list[Any] = []
    for argument in arguments:
        if not can_be_regex(argument):
            listed = make_list_of_op if kind is Operation else make_list_of_t
            found += listed(argument, True, True, True)
            continue
        if graph is None:
            raise ValueError("Selecting by name needs the keyword argument `graph`.")
        pattern = make_regex(argument).pattern
        if not pattern.startswith(other) and (pattern.startswith(own) or not is_marked_only):
            found += (filter_ops_from_regex if kind is Operation else filter_ts_from_regex)(graph, argument)
    get_unique_graph(found, none_if_empty=True)
    return list(filter(positive_filter, dict.fromkeys(found)) if positive_filter else dict.fromkeys(found))


def _options(given: dict[str, Any]) -> dict[str, Any]:
    options = {key: value for key, value in given.items() if key in ("graph", "positive_filter")}
    if unknown := given.keys() - options.keys() - {"restrict_ops_regex", "restrict_ts_regex"}:
        raise ValueError(f"Unknown keyword argument {min(unknown)!r}.")
    return options


def select_ops(*args: Any, **kwargs: Any) -> list[Operation]:
    return _select(Operation, args, kwargs.get("restrict_ops_regex", False), **_options(kwargs))


def select_ts(*args: Any, **kwargs: Any) -> list[Tensor]:
    return _select(Tensor, args, kwargs.get("restrict_ts_regex", False), **_options(kwargs))


def select_ops_and_ts(*args: Any, **kwargs: Any) -> tuple[list[Operation], list[Tensor]]:
    return select_ops(*args, **kwargs), select_ts(*args, **kwargs | {"restrict_ts_regex": True})
