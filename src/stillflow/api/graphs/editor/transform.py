"""Copies a subgraph, into its own graph or another, with some tensors replaced."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stillflow.api.graphs.editor import select, util
from stillflow.api.graphs.editor.subgraph import SubGraphView, make_view
from stillflow.graph.editing import rewire
from stillflow.graph.flow.kinds import ENTER, MERGE, NEXT_ITERATION
from stillflow.graph.flow.recover import recover_contexts
from stillflow.graph.graph import Graph
from stillflow.graph.node_defs import COLOCATED_WITH, read_attrs
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import oldest_first


@dataclass
class _Progress:
    """What a handler is given as `info`. As in 1.15, a name that ends in an underscore is the copy's."""

    sgv: SubGraphView
    graph_: Graph
    scope_: str
    scope: str
    transformed_ops: dict[Operation, Operation] = field(default_factory=dict)
    transformed_ts: dict[Tensor, Tensor] = field(default_factory=dict)
    stand_ins: dict[Tensor, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.graph: Graph = self.sgv.graph
        self.ops = frozenset(self.sgv.ops)
        self.sgv_inputs_set = frozenset(self.sgv.inputs)
        self.collections = {key: self.graph.get_collection(key) for key in self.graph.collections}
        # Loops with one frame name would be one loop. A part of a loop is copied into that loop.
        loops = [op.context for op in self.sgv.ops if op.type == "LoopCond" and op.context is not None]
        self.frames = {loop.name: self._unique(self.scope_ + loop.name) for loop in loops}

    def _unique(self, name: str) -> str:
        with self.graph_.name_scope(None):
            return self.graph_.unique_name(name)

    @functools.cached_property
    def keys_by_member(self) -> dict[Any, list[Any]]:
        keys: dict[Any, list[Any]] = {}
        for key, members in self.collections.items():
            for member in dict.fromkeys(x for x in members if isinstance(x, (Tensor, Operation))):
                keys.setdefault(member, []).append(key)
        return keys

    def new_name(self, name: str) -> str:
        if not name.startswith(self.scope):
            raise ValueError(f"{name} does not belong to source scope: {self.scope}.")
        return self.scope_ + name.removeprefix(self.scope)


def replace_t_with_placeholder_handler(info: _Progress, t: Tensor) -> Tensor:
    with info.graph_.as_default():
        return util.make_placeholder_from_tensor(t, info.scope_)


def keep_t_if_possible_handler(info: _Progress, t: Tensor) -> Tensor:
    return t if info.graph is info.graph_ else replace_t_with_placeholder_handler(info, t)


def assign_renamed_collections_handler(info: _Progress, elem: Any, elem_: Any) -> None:
    for key in info.keys_by_member.get(elem, ()):
        is_standard = key in util.get_predefined_collection_names() or not isinstance(key, str)
        info.graph_.add_to_collection(key if is_standard else info.new_name(key), elem_)


def transform_op_if_inside_handler(
    info: _Progress, op: Operation, keep_if_possible: bool = True
) -> Operation | None:
    if op in info.ops:
        return info.transformed_ops[op]
    return op if keep_if_possible and info.graph is info.graph_ else None


def copy_op_handler(
    info: _Progress,
    op: Operation,
    new_inputs: list[Tensor],
    copy_shape: bool = False,
    nodedef_fn: Callable[[Any], Any] | None = None,
) -> tuple[Operation, list[Tensor]]:
    graph = info.graph_
    name, signature, device = graph.unique_name(info.new_name(op.name)), op.signature, op.device
    attrs = dict(op.attrs)
    if nodedef_fn is not None:
        node_def = op.node_def
        node_def.name = name
        node_def = nodedef_fn(node_def)
        name, device = node_def.name, node_def.device
        signature = signature if node_def.op == op.type else graph.signature(node_def.op)
        attrs = read_attrs(node_def, signature)
    if op.type in ENTER:
        attrs["frame_name"] = info.frames.get(attrs["frame_name"], attrs["frame_name"])
    for position, (wanted, given) in enumerate(zip(signature.input_dtypes(attrs), new_inputs)):
        if not wanted.is_compatible_with(given.dtype):
            raise TypeError(f"Input {position} of {name!r} must be a {wanted.name}, and {given!r} is not.")
    made = graph.add_node(name, signature, new_inputs, attrs)
    made.device = device
    for original, output in zip(op.outputs, made.outputs):
        if _back_edges(op):
            # A later iteration may bring another shape, within what the original loop declared.
            fits = output.shape.is_compatible_with(original.shape)
            output.static_shape = original.static_shape if fits else None
        elif copy_shape:
            output.set_shape(original.shape)
    return made, made.outputs


def _back_edges(op: Operation) -> list[int]:
    return [at for at, x in enumerate(op.inputs) if op.type in MERGE and x.op.type in NEXT_ITERATION]


class TransformerInfo:
    """Leads from originals to their copies, and back."""

    def __init__(self, info: _Progress) -> None:
        self._graph, self._scope, self._graph_, self._scope_ = (
            info.graph,
            info.scope,
            info.graph_,
            info.scope_,
        )
        self._transformed_ops, self._transformed_ts = info.transformed_ops, info.transformed_ts

    def _pairs(self) -> dict[Any, Any]:
        return {**self._transformed_ops, **self._transformed_ts}

    @staticmethod
    def _looked_up(tree: Any, table: dict[Any, Any], missing_fn: Callable[[Any], Any] | None) -> Any:
        def look_up(element: Any) -> Any:
            if isinstance(element, str):
                found = next((other for own, other in table.items() if own.name == element), None)
            elif isinstance(element, (Tensor, Operation)):
                found = table.get(element)
            else:
                raise TypeError(f"Expected a Tensor, an Operation or a name, not {type(element).__name__}.")
            return missing_fn(element) if found is None and missing_fn is not None else found

        return util.transform_tree(tree, look_up)

    def transformed(self, original: Any, missing_fn: Callable[[Any], Any] | None = None) -> Any:
        return self._looked_up(original, self._pairs(), missing_fn)

    def original(self, transformed: Any, missing_fn: Callable[[Any], Any] | None = None) -> Any:
        return self._looked_up(transformed, {new: old for old, new in self._pairs().items()}, missing_fn)

    def __str__(self) -> str:
        rows = "".join(f"  {old.name} => {new.name}\n" for old, new in self._transformed_ops.items())
        return f"Transform result info:\nOperations mapping:\n{rows}"


class Transformer:
    """Copies a subgraph. Replacing one of its handlers changes how."""

    def __init__(self) -> None:
        self.transform_op_handler: Callable[..., Any] = copy_op_handler
        self.transform_control_input_handler: Callable[..., Any] = transform_op_if_inside_handler
        self.assign_collections_handler: Callable[..., Any] = assign_renamed_collections_handler
        self.transform_external_input_handler: Callable[..., Any] = replace_t_with_placeholder_handler
        self.transform_external_hidden_input_handler: Callable[..., Any] = keep_t_if_possible_handler
        self.transform_original_op_handler: Callable[..., Any] = transform_op_if_inside_handler

    def __call__(
        self, sgv: Any, dst_graph: Graph, dst_scope: str, src_scope: str = "", reuse_dst_scope: bool = False
    ) -> tuple[SubGraphView, TransformerInfo]:
        view = make_view(sgv)
        if not isinstance(dst_graph, Graph):
            raise TypeError(f"Expected a graph, not {type(dst_graph).__name__}.")
        if not view:
            raise ValueError("There is nothing to copy: the subgraph is empty.")
        if dst_scope and not reuse_dst_scope:
            dst_scope = dst_graph.unique_name(dst_scope.removesuffix("/"))
        info = _Progress(view, dst_graph, util.scope_finalize(dst_scope), util.scope_finalize(src_scope))
        if dst_graph is not view.graph:
            dst_graph.functions.update(view.graph.functions | dst_graph.functions)
            dst_graph.callbacks.update(view.graph.callbacks | dst_graph.callbacks)
        # The copies' inputs say which branch or loop they are in, and when they run.
        with dst_graph.control_dependencies(None):
            ordered = _in_building_order(view.ops)
            for op in ordered:
                self._copy(info, op)
            for op in ordered:
                self._link(info, op)
        _place(info, ordered)
        return _copied_view(info), TransformerInfo(info)

    def _input(self, info: _Progress, tensor: Tensor) -> Tensor:
        if tensor in info.transformed_ts:
            return info.transformed_ts[tensor]
        is_listed = tensor in info.sgv_inputs_set
        handler = (
            self.transform_external_input_handler
            if is_listed
            else self.transform_external_hidden_input_handler
        )
        if tensor not in info.stand_ins:
            info.stand_ins[tensor] = handler(info, tensor)
        return info.stand_ins[tensor]

    def _copy(self, info: _Progress, op: Operation) -> None:
        late = [at for at in _back_edges(op) if op.inputs[at].op in info.ops]
        # The way into a loop stands in for its back edge until the whole body exists.
        sources = [op.inputs[0] if at in late else x for at, x in enumerate(op.inputs)]
        made, outputs = self.transform_op_handler(info, op, [self._input(info, x) for x in sources])
        if made is op:
            raise ValueError("In-place transformation not allowed.")
        info.transformed_ops[op] = made
        self.assign_collections_handler(info, op, made)
        for original, output in zip(op.outputs, outputs):
            info.transformed_ts[original] = output
            self.assign_collections_handler(info, original, output)

    def _link(self, info: _Progress, op: Operation) -> None:
        made = info.transformed_ops[op]
        rewire((made, at, self._input(info, op.inputs[at])) for at in _back_edges(op))
        for control in op.control_inputs:
            if (found := self.transform_control_input_handler(info, control)) is not None:
                made.add_control_input(found)
        if "_class" in made.attrs:
            _move_colocation(info, made)


def _in_building_order(ops: list[Operation]) -> list[Operation]:
    members = set(ops)
    sources = {}
    for op in ops:
        back = _back_edges(op)
        earlier = [x.op for at, x in enumerate(op.inputs) if at not in back] + op.control_inputs
        sources[op] = members.intersection(earlier)
    return oldest_first(sources)


def _move_colocation(info: _Progress, made: Operation) -> None:
    """A copy stays with the copy of its partner, or with the partner itself if that is in its graph."""
    partners = [
        info.graph.find_operation(group.removeprefix(COLOCATED_WITH)) for group in made.attrs["_class"]
    ]
    moved = [info.transformed_ops.get(op, op) for op in partners if op is not None]
    made.attrs["_class"] = sorted(COLOCATED_WITH + op.name for op in moved if op.graph is made.graph)
    if not made.attrs["_class"]:
        del made.attrs["_class"]


def _place(info: _Progress, ordered: list[Operation]) -> None:
    """Tells the copies which branch or loop they are in, which gradients need to know."""
    contexts = {op.context: None for op in ordered if op.context is not None and info.graph is info.graph_}
    recover_contexts([info.transformed_ops[op] for op in ordered], None, contexts)


def _copied_view(info: _Progress) -> SubGraphView:
    view = SubGraphView(list(info.transformed_ops.values()))
    outputs, copies = set(view.outputs), info.transformed_ts
    view.inputs = [info.stand_ins[x] for x in info.sgv.inputs if x in info.stand_ins]
    view.outputs = [copies[x] for x in info.sgv.outputs if copies.get(x) in outputs]
    return view


def copy(
    sgv: Any,
    dst_graph: Graph | None = None,
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> tuple[SubGraphView, TransformerInfo]:
    view = make_view(sgv)
    return Transformer()(view, dst_graph or view.graph, dst_scope, src_scope, reuse_dst_scope)


def copy_with_input_replacements(
    sgv: Any,
    replacement_ts: Mapping[Tensor, Any],
    dst_graph: Graph | None = None,
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> tuple[SubGraphView, TransformerInfo]:
    def replace(info: _Progress, tensor: Tensor) -> Tensor:
        if tensor not in replacement_ts:
            return keep_t_if_possible_handler(info, tensor)
        return info.graph_.own(info.graph_.as_graph_element(replacement_ts[tensor], allow_operation=False))

    view, copier = make_view(sgv), Transformer()
    copier.transform_external_input_handler = replace
    return copier(view, dst_graph or view.graph, dst_scope, src_scope, reuse_dst_scope)


def graph_replace(
    target_ts: Any,
    replacement_ts: Mapping[Tensor, Any],
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> Any:
    """`target_ts` as they would be computed from the replacements."""
    targets = util.flatten_tree(target_ts)
    graph = util.get_unique_graph(targets, Tensor)
    ops = select.get_walks_intersection_ops(
        list(replacement_ts), targets, control_ios=util.ControlOutputs(graph)
    )
    if not ops:
        raise ValueError("Targets and replacements are not connected!")
    _, info = copy_with_input_replacements(ops, replacement_ts, None, dst_scope, src_scope, reuse_dst_scope)
    return info.transformed(target_ts, lambda original: original)
