"""Replaces what follows from a GraphDef's constants and shapes with its value."""

from collections.abc import Collection
from typing import Any

import numpy as np

from stillflow.api.graphs.freezing import constant_node
from stillflow.api.graphs.pruning import extract_sub_graph
from stillflow.api.session import Session
from stillflow.base import protos
from stillflow.graph.graph import Graph
from stillflow.graph.importer import import_graph_def
from stillflow.graph.inference import constant_value
from stillflow.graph.operation import Operation
from stillflow.graph.registry import RULES, Effect

# A value is stored in the file, so that of a large `tf.zeros` must not be.
_MOST_ELEMENTS = 2_500_000


def _is_computed(op: Operation, known: Collection[Operation]) -> bool:
    rule = RULES.get(op.type)
    if rule is None or op.type == "PlaceholderWithDefault" or len(op.outputs) != 1:
        return False
    if op.control_inputs or op.context is not None or rule.effect is not Effect.PURE:
        return False
    if op.type in ("Const", "Shape", "Size", "Rank") and constant_value(op.outputs[0]) is not None:
        return True
    return bool(op.inputs) and all(x.op in known for x in op.inputs)


def _is_worth_storing(op: Operation) -> bool:
    output = op.outputs[0]
    count = output.shape.num_elements()
    is_small = count is not None and count <= _MOST_ELEMENTS
    return output.dtype.is_numpy_compatible and (op.type == "Const" or is_small)


def fold_constants(graph_def: Any, kept: Collection[str]) -> Any:
    """The part that the nodes named in `kept` need. Those may be fed, so nothing is folded past them."""
    with Graph().as_default() as graph:
        import_graph_def(graph_def, name="")
    known: set[Operation] = set()
    for op in graph.get_operations():
        if op.name not in kept and _is_computed(op, known) and _is_worth_storing(op):
            known.add(op)
    last = [op for op in known if op.type != "Const" and not known.issuperset(op.outputs[0].readers)]
    with Session(graph=graph) as session:
        values = session.run({op.name: op.outputs[0] for op in last}) if last else {}
    folded = protos.GraphDef()
    folded.CopyFrom(graph_def)
    for node in folded.node:
        if node.name in values:
            dtype = graph.get_operation_by_name(node.name).outputs[0].dtype
            node.CopyFrom(constant_node(node.name, np.asarray(values[node.name], dtype.numpy)))
    return extract_sub_graph(folded, list(kept))


def OptimizeGraph(
    config_proto: Any, metagraph: Any, verbose: bool = True, graph_id: bytes = b"graph_to_optimize"
) -> Any:
    """Grappler's entry point. Of its rewrites, which all keep the results, it folds constants and prunes."""
    if not isinstance(config_proto, protos.ConfigProto):
        raise TypeError(f"Expected config_proto to be a ConfigProto, saw type {type(config_proto)}")
    names = list(metagraph.collection_def["train_op"].node_list.value)
    for signature in metagraph.signature_def.values():
        names += [info.name for info in (*signature.inputs.values(), *signature.outputs.values())]
    if not names:
        raise ValueError("Nothing is to be kept: list the outputs in the meta graph's 'train_op' collection.")
    kept = dict.fromkeys(name.partition(":")[0] for name in names)
    rewrites = config_proto.graph_options.rewrite_options
    if rewrites.optimizers and "constfold" not in rewrites.optimizers:
        return extract_sub_graph(metagraph.graph_def, list(kept))
    return fold_constants(metagraph.graph_def, kept)
