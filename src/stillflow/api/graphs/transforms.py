"""The Graph Transform Tool: named rewrites of a frozen GraphDef, applied in turn."""

import graphlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from stillflow.api.graphs import folding, norm_folding
from stillflow.api.graphs.pruning import extract_sub_graph
from stillflow.base import dtypes, protos
from stillflow.base.arguments import not_supported
from stillflow.base.errors import InvalidArgumentError, OpError
from stillflow.base.tensor_shape import TensorShape
from stillflow.base.text import as_text
from stillflow.graph.flow.kinds import NEXT_ITERATION
from stillflow.graph.node_defs import CONTROL, parse_source
from stillflow.graph.registry import RULES, Effect

_CALL = re.compile(r'\s*(\w+)\s*(?:\(((?:"[^"]*"|[^")])*)\))?\s*')
_ARGUMENT = re.compile(r'(\w+)\s*=\s*(?:"([^"]*)"|([^,\s]*))')
_LACKING = """
    add_default_attributes backport_concatv2 backport_tensor_array_v3 flatten_atrous_conv
    freeze_requantization_ranges fuse_pad_and_conv fuse_resize_and_conv fuse_resize_pad_and_conv
    insert_logging obfuscate_names quantize_nodes quantize_weights round_weights sparsify_gather
"""


def _invalid(message: str) -> InvalidArgumentError:
    return InvalidArgumentError(None, None, message)


@dataclass(frozen=True)
class _Call:
    """One transform with its arguments, and the names of the graph's ends."""

    name: str
    arguments: list[tuple[str, str]]
    inputs: list[str]
    outputs: list[str]

    @property
    def kept(self) -> list[str]:
        return self.inputs + self.outputs

    def each(self, key: str) -> list[str]:
        return [value for found, value in self.arguments if found == key]

    def one(self, key: str, default: str | None = None) -> str:
        values = self.each(key)
        if not values and default is not None:
            return default
        if len(values) != 1:
            raise _invalid(f"{self.name} expects exactly one {key!r} argument.")
        return values[0]

    def flag(self, key: str, default: str = "false") -> bool:
        return self.one(key, default) in ("true", "1")


def _keep(graph_def: Any, nodes: Sequence[Any]) -> None:
    graph_def.CopyFrom(protos.GraphDef(node=nodes, library=graph_def.library, versions=graph_def.versions))


def _prune(graph_def: Any, names: list[str]) -> None:
    graph_def.CopyFrom(extract_sub_graph(graph_def, names))


def _redirect(node: Any, sources: dict[str, str]) -> None:
    """Makes `node` read, in place of each key of `sources`, that node or tensor."""
    for position, text in enumerate(node.input):
        name, index = parse_source(text)
        while name in sources:
            name, inner = parse_source(sources[name])
            index = index or inner
            node.input[position] = f"^{name}" if index == CONTROL else f"{name}:{index}".removesuffix(":0")
    if "_class" in node.attr:
        groups = node.attr["_class"].list.s
        groups[:] = [group for group in groups if as_text(group).partition("@")[2] not in sources]


def _strip_unused_nodes(graph_def: Any, call: _Call) -> None:
    types = dict(zip(call.each("name"), call.each("type_for_name")))
    shapes = dict(zip(call.each("name"), call.each("shape_for_name")))
    for node in graph_def.node:
        if node.name in call.inputs and node.op != "Placeholder":
            dtype = dtypes.as_dtype(types.get(node.name) or call.one("type", "float"))
            sizes = map(int, re.findall(r"-?\d+", shapes.get(node.name) or call.one("shape", "")))
            shape = TensorShape([None if size < 0 else size for size in sizes]).as_proto()
            attrs = {"dtype": protos.AttrValue(type=int(dtype)), "shape": protos.AttrValue(shape=shape)}
            node.CopyFrom(protos.NodeDef(name=node.name, op="Placeholder", attr=attrs))
    _prune(graph_def, call.outputs)


def _remove_nodes(graph_def: Any, call: _Call) -> None:
    if not (op_types := call.each("op")):
        raise _invalid("remove_nodes expects at least one 'op' argument.")
    sources = {
        node.name: node.input[0]
        for node in graph_def.node
        if node.op in op_types and node.name not in call.kept and len(node.input) == 1
    }
    # A branch's nodes wait for the Identity of one side of a Switch. The Switch itself runs for both sides.
    switches = {node.name for node in graph_def.node if node.op in ("Switch", "RefSwitch")}
    sources = {name: text for name, text in sources.items() if parse_source(text)[0] not in switches}
    for node in graph_def.node:
        _redirect(node, sources)
    _keep(graph_def, [node for node in graph_def.node if node.name not in sources])


def _fold_constants(graph_def: Any, call: _Call) -> None:
    if call.flag("clear_output_shapes", "true"):
        for node in graph_def.node:
            node.attr.pop("_output_shapes", None)
    graph_def.CopyFrom(folding.fold_constants(graph_def, call.kept))


def _folding_with(fold: Callable[[Any, list[str]], None]) -> Callable[[Any, _Call], None]:
    def transform(graph_def: Any, call: _Call) -> None:
        before = {parse_source(text)[0] for node in graph_def.node for text in node.input}
        ends = [node.name for node in graph_def.node if node.name not in before]
        fold(graph_def, call.kept)
        _prune(graph_def, ends + call.kept)

    return transform


def _in_execution_order(graph_def: Any) -> list[Any]:
    nodes = {node.name: node for node in graph_def.node}
    sources = {name: [parse_source(text)[0] for text in node.input] for name, node in nodes.items()}
    forward = {
        name: [x for x in found if nodes[x].op not in NEXT_ITERATION] for name, found in sources.items()
    }
    return [nodes[name] for name in graphlib.TopologicalSorter(forward).static_order()]


def _sort_by_execution_order(graph_def: Any, call: _Call) -> None:
    _keep(graph_def, _in_execution_order(graph_def))


def _merge_duplicate_nodes(graph_def: Any, call: _Call) -> None:
    firsts: dict[bytes, str] = {}
    sources: dict[str, str] = {}
    for node in _in_execution_order(graph_def):
        _redirect(node, sources)
        rule = RULES.get(node.op)
        is_pure = rule is not None and rule.effect is Effect.PURE and not node.op.startswith("Placeholder")
        if is_pure and (node.input or node.op == "Const") and node.name not in call.kept:
            nameless = protos.NodeDef(op=node.op, input=node.input, device=node.device, attr=node.attr)
            first = firsts.setdefault(nameless.SerializeToString(deterministic=True), node.name)
            if first != node.name:
                sources[node.name] = first
    for node in graph_def.node:
        _redirect(node, sources)
    _keep(graph_def, [node for node in graph_def.node if node.name not in sources])


def _named_nodes(graph_def: Any, call: _Call) -> list[Any]:
    op_type = call.one("op_name", "*")
    return [node for node in graph_def.node if op_type in ("*", node.op)]


def _remove_attribute(graph_def: Any, call: _Call) -> None:
    name = call.one("attribute_name")
    for node in _named_nodes(graph_def, call):
        node.attr.pop(name, None)


def _rename_attribute(graph_def: Any, call: _Call) -> None:
    old, new = call.one("old_attribute_name"), call.one("new_attribute_name")
    for node in _named_nodes(graph_def, call):
        if old in node.attr and old != new:
            node.attr[new].CopyFrom(node.attr[old])
            del node.attr[old]


def _rename_op(graph_def: Any, call: _Call) -> None:
    old, new = call.one("old_op_name"), call.one("new_op_name")
    for node in graph_def.node:
        if node.op == old:
            node.op = new


def _remove_device(graph_def: Any, call: _Call) -> None:
    for node in graph_def.node:
        node.device = ""


def _set_device(graph_def: Any, call: _Call) -> None:
    device, only_unplaced = call.one("device"), call.flag("if_default")
    for node in graph_def.node:
        if not (only_unplaced and node.device):
            node.device = device


def _remove_control_dependencies(graph_def: Any, call: _Call) -> None:
    for node in graph_def.node:
        node.input[:] = [text for text in node.input if not text.startswith("^")]


_TRANSFORMS: dict[str, Callable[[Any, _Call], None]] = {
    "fold_batch_norms": _folding_with(norm_folding.fold_scales),
    "fold_constants": _fold_constants,
    "fold_old_batch_norms": _folding_with(norm_folding.fold_fused_norms),
    "merge_duplicate_nodes": _merge_duplicate_nodes,
    "remove_attribute": _remove_attribute,
    "remove_control_dependencies": _remove_control_dependencies,
    "remove_device": _remove_device,
    "remove_nodes": _remove_nodes,
    "rename_attribute": _rename_attribute,
    "rename_op": _rename_op,
    "set_device": _set_device,
    "sort_by_execution_order": _sort_by_execution_order,
    "strip_unused_nodes": _strip_unused_nodes,
}


def _transformed(graph_def: Any, call: _Call) -> Any:
    if call.name in _LACKING.split():
        not_supported(f"The graph transform {call.name!r}")
    if call.name not in _TRANSFORMS:
        raise _invalid(f"Transform {call.name!r} not recognized.")
    result = protos.GraphDef()
    result.CopyFrom(graph_def)
    try:
        _TRANSFORMS[call.name](result, call)
    except (OpError, ValueError):
        if call.flag("ignore_errors"):
            return graph_def
        raise
    return result


def TransformGraph(
    input_graph_def: Any, inputs: Sequence[str], outputs: Sequence[str], transforms: Sequence[str]
) -> Any:
    text = " ".join(transforms).strip()
    if unread := _CALL.sub("", text):
        raise _invalid(f"Cannot read {unread!r} in the transforms {text!r}.")
    graph_def = protos.GraphDef()
    graph_def.CopyFrom(input_graph_def)
    input_names, output_names = ([parse_source(as_text(x))[0] for x in ends] for ends in (inputs, outputs))
    for name, listed in _CALL.findall(text):
        arguments = [(key, quoted or bare) for key, quoted, bare in _ARGUMENT.findall(listed)]
        graph_def = _transformed(graph_def, _Call(name, arguments, input_names, output_names))
    return graph_def
