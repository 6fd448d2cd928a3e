"""Adds checked nodes to a graph, under new names and the scopes in force."""

import itertools
from collections.abc import Container, Mapping
from typing import Any

from stillflow.base import shapes
from stillflow.graph.flow.context import admit
from stillflow.graph.flow.kinds import ENTER
from stillflow.graph.flow.recover import recover_contexts
from stillflow.graph.graph import Graph
from stillflow.graph.node_defs import COLOCATED_WITH, Node, Source, is_back_edge
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def _free_name(name: str, *taken: Container[str]) -> str:
    candidates = (f"{name}_{count}" for count in itertools.count(1))
    return next(candidate for candidate in candidates if not any(candidate in names for names in taken))


def _distinct(names: list[str], prefix: str, taken: set[str]) -> dict[str, str]:
    """Each name under `prefix`, with a suffix if that is taken."""
    full = {name: prefix + name for name in names}
    own = set(full.values())
    for name, wanted in full.items():
        if wanted in taken:
            full[name] = _free_name(wanted, taken, own)
            own.add(full[name])
    return full


def _names_and_scopes(operations: list[Operation]) -> set[str]:
    taken: set[str] = set()
    for op in operations:
        name = op.name
        while name and name not in taken:
            taken.add(name)
            name = name.rpartition("/")[0]
    return taken


def _apply_shapes(op: Operation, stated: list[shapes.Shape]) -> None:
    if len(stated) < len(op.outputs):
        raise ValueError(f"Node {op.name!r} has {len(op.outputs)} outputs but {len(stated)} _output_shapes")
    for output, shape in zip(op.outputs, stated):
        if shapes.compatible(output.static_shape, shape):
            output.static_shape = shapes.merge(output.static_shape, shape)
        elif not output.dtype.is_ref and not op.op_def.is_stateful:  # old handles changed shape over time
            raise ValueError(
                f"Node {op.name!r} has an _output_shapes attribute inconsistent with the GraphDef for output "
                f"#{output.value_index}: {shapes.show(shape)} against {shapes.show(output.static_shape)}"
            )


class _Loader:
    def __init__(
        self, graph: Graph, ordered: list[Node], prefix: str, mapped: Mapping[Source, Tensor]
    ) -> None:
        self.graph = graph
        self.mapped = mapped
        self.nodes = {node.name: node for node in ordered}
        self.ops: dict[str, Operation] = {}
        self.back_edges: list[tuple[Operation, int, Source]] = []
        existing = graph.get_operations()
        self.names = _distinct(list(self.nodes), prefix, _names_and_scopes(existing))
        # Loops with one frame name would be one loop.
        self.frames = _distinct(
            [node.attrs["frame_name"] for node in ordered if node.type in ENTER],
            prefix,
            {op.attrs["frame_name"] for op in existing if op.type in ENTER},
        )

    def tensor(self, source: Source) -> Tensor:
        return self.mapped[source] if source in self.mapped else self.ops[source[0]].outputs[source[1]]

    def _control_inputs(self, node: Node) -> list[Operation]:
        sources = node.sources[len(node.inputs) :]
        found = [
            self.mapped[source].op if source in self.mapped else self.ops[source[0]] for source in sources
        ]
        if all(source in self.mapped for source in node.sources):
            found += self.graph.scope.control_inputs  # the other nodes come after these
        return found

    def _attrs(self, node: Node) -> dict[str, Any]:
        attrs = dict(node.attrs)
        if node.colocated:
            attrs["_class"] = [COLOCATED_WITH + self.names[name] for name in node.colocated]
        if node.type in ENTER:
            attrs["frame_name"] = self.frames[attrs["frame_name"]]
            self.graph.reserve_name(attrs["frame_name"])
        return attrs

    def add(self, node: Node) -> None:
        graph, name = self.graph, self.names[node.name]
        back = [
            source not in self.mapped and is_back_edge(node, source, self.nodes) for source in node.inputs
        ]
        # The way into a loop stands in for its back edge until the whole body exists.
        sources = [node.inputs[back.index(False)] if late else s for s, late in zip(node.inputs, back)]
        context = graph.scope.flow
        inputs, control_inputs = list(map(self.tensor, sources)), self._control_inputs(node)
        # A node that follows an imported one is in the context already, and may be in an imported loop.
        is_start = all(source in self.mapped for source in node.sources)
        inputs, control_inputs = admit(context, name, inputs, control_inputs, may_need_pivot=is_start)
        assert node.signature is not None
        try:
            op = graph.add_node(name, node.signature, inputs, self._attrs(node), control_inputs, context)
        except (ArithmeticError, LookupError, TypeError) as error:
            raise ValueError(
                f"Node {name!r} ({node.type}) has attributes that do not fit it: {error}"
            ) from error
        self.ops[node.name] = op
        if any(back):
            op.outputs[0].static_shape = None  # a later iteration may bring another shape
            self.back_edges += [(op, at, source) for at, source in enumerate(node.inputs) if back[at]]
        if node.shapes is not None:
            _apply_shapes(op, node.shapes)
        op.device = node.device
        with graph.scope.changed(devices=() if node.colocated else graph.scope.devices):
            graph.apply_scopes(op)

    def finish(self) -> None:
        for op, position, source in self.back_edges:
            op.replace_input(position, self.tensor(source))
        for name, op in self.ops.items():
            devices = (self.ops[other].device for other in self.nodes[name].colocated)
            op.device = next(filter(None, devices), op.device)


def load_nodes(
    graph: Graph, ordered: list[Node], prefix: str = "", mapped: Mapping[Source, Tensor] | None = None
) -> dict[str, Operation]:
    """The new operations, by their names in the file. `mapped` tensors replace the sources named."""
    loader = _Loader(graph, ordered, prefix, mapped or {})
    for node in ordered:
        loader.add(node)
    loader.finish()
    recover_contexts(loader.ops.values(), graph.scope.flow)
    return loader.ops
