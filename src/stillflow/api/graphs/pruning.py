"""`tf.graph_util`'s ways to make a GraphDef smaller."""

from collections.abc import Iterable, Sequence
from typing import Any

from stillflow.base import dtypes, protos
from stillflow.base.tensor_shape import TensorShape
from stillflow.base.text import as_text
from stillflow.graph.advice import NAME_RULES, explained
from stillflow.graph.graph import Graph
from stillflow.graph.node_defs import COLOCATED_WITH, parse_source

_VARIABLE_OPS = frozenset(
    {"Variable", "VariableV2", "Assign", "AssignAdd", "AssignSub", "TruncatedNormal", "Queue"}
    | {"ScatterAdd", "ScatterSub", "ScatterUpdate"}
)
# Op type -> the attribute that holds its type, and the types that GPUs have no kernel for.
_CPU_ONLY = {
    "Const": ("dtype", (dtypes.string, dtypes.int32)),
    "Cast": ("SrcT", (dtypes.int32,)),
    "DynamicStitch": ("T", (dtypes.int32,)),
    "ParallelDynamicStitch": ("T", (dtypes.int32,)),
}


def _colocated(node: Any) -> list[str]:
    groups = node.attr["_class"].list.s if "_class" in node.attr else ()
    return [as_text(group).removeprefix(COLOCATED_WITH) for group in groups]


def extract_sub_graph(graph_def: Any, dest_nodes: Iterable[str]) -> Any:
    """The nodes that `dest_nodes` depend on or are colocated with, in their order."""
    if not isinstance(graph_def, protos.GraphDef):
        raise TypeError("graph_def must be a GraphDef proto. A graph's as_graph_def() gives one.")
    if isinstance(dest_nodes, (str, bytes)):
        raise TypeError("dest_nodes must be a list.")
    nodes = {node.name: node for node in graph_def.node}
    pending = list(map(as_text, dest_nodes))
    for name in pending:
        if name not in nodes:
            raise explained(AssertionError(f"{name} is not in graph"), NAME_RULES, name, nodes)
    reached = set()
    while pending:
        if (name := pending.pop()) in nodes and name not in reached:
            reached.add(name)
            pending += [parse_source(text)[0] for text in nodes[name].input] + _colocated(nodes[name])
    kept = [node for name, node in nodes.items() if name in reached]
    return protos.GraphDef(node=kept, library=graph_def.library, versions=graph_def.versions)


def remove_training_nodes(input_graph: Any, protected_nodes: Iterable[str] | None = None) -> Any:
    """Leaves out CheckNumerics nodes, and Identity nodes that only pass a value on."""
    protected = set(protected_nodes or ())
    pinned = {name for node in input_graph.node for name in _colocated(node)}
    awaited = {text[1:] for node in input_graph.node for text in node.input if text.startswith("^")}
    free = [node for node in input_graph.node if node.name not in protected and node.name not in pinned]
    bypassed = {
        node.name: node.input[0] for node in free if node.op == "CheckNumerics" and len(node.input) == 1
    }
    checks = {f"^{name}" for name in bypassed}
    for node in free:
        inputs = [text for text in node.input if text not in checks]
        if node.op == "Identity" and node.name not in awaited and len(inputs) == 1:
            bypassed[node.name] = inputs[0]

    def source_of(text: str) -> str:
        for _ in bypassed:  # bounded, since a broken graph may have a cycle
            if (name := parse_source(text)[0]) not in bypassed:
                break
            text = bypassed[name]
        return text

    result = protos.GraphDef(node=[node for node in input_graph.node if node.name not in bypassed])
    if input_graph.library.function:
        result.library.CopyFrom(input_graph.library)
    for node in result.node:
        node.input[:] = [
            source_of(text) for text in node.input if text[:1] != "^" or text[1:] not in bypassed
        ]
    return result


def strip_unused(
    input_graph_def: Any,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: Any,
) -> Any:
    """Makes placeholders of the input nodes, and drops what the outputs then do not need."""
    for name in input_node_names:
        if ":" in name:
            raise ValueError(f"Name {name!r} appears to refer to a Tensor, not a Operation.")
    is_one_type = not isinstance(placeholder_type_enum, (list, tuple))
    types = [placeholder_type_enum] * len(input_node_names) if is_one_type else placeholder_type_enum
    inputs = dict(zip(input_node_names, types, strict=True))
    graph_def = protos.GraphDef(node=input_graph_def.node, library=input_graph_def.library)
    for node in graph_def.node:
        if node.name in inputs:
            attrs = {"dtype": protos.AttrValue(type=int(inputs.pop(node.name)))}
            if "_output_shapes" in node.attr:
                attrs["_output_shapes"] = node.attr["_output_shapes"]
            if node.op.startswith("Placeholder") and "shape" in node.attr:
                attrs["shape"] = node.attr["shape"]
            node.CopyFrom(protos.NodeDef(name=node.name, op="Placeholder", attr=attrs))
    if inputs:
        raise KeyError(f"The following input nodes were not found: {sorted(inputs)}")
    return extract_sub_graph(graph_def, output_node_names)


def optimize_for_inference(
    input_graph_def: Any,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: Any,
    toco_compatible: bool = False,
) -> Any:
    """Prunes a frozen graph. No ops are fused, so the result suits any value of `toco_compatible`."""
    stripped = strip_unused(input_graph_def, input_node_names, output_node_names, placeholder_type_enum)
    return remove_training_nodes(stripped, output_node_names)


def must_run_on_cpu(node: Any, pin_variables_on_cpu: bool = False) -> bool:
    node_def = getattr(node, "node_def", node)
    if node_def.op in _CPU_ONLY:
        attr, types = _CPU_ONLY[node_def.op]
        return node_def.attr[attr].type in types
    return pin_variables_on_cpu and node_def.op in _VARIABLE_OPS


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    return graph.get_tensor_by_name(input_name if ":" in input_name else f"{input_name}:0").shape
