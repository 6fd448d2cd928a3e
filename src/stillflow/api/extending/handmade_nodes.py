"""The last step in making a node with `tf.Operation`, as libraries did to copy graphs."""

from stillflow.api.extending.flow_queries import IsSwitch
from stillflow.graph.flow.branch import Branch
from stillflow.graph.flow.recover import recover_contexts
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import reachable


def set_shapes_for_outputs(op: Operation) -> None:
    """Until 1.8 this completed a node made by hand. It has its shapes, and may have to join a branch."""
    if not op.id:
        raise ValueError(f"{op.name!r} does not have all of its inputs yet.")
    sources = [x.op for x in op.inputs] + op.control_inputs
    switches = [other for x in op.inputs[1:2] if IsSwitch(op) for other in _switches_on(x)]
    around = [x.context for other in (*sources, *switches) for x in other.outputs if x.context is not None]
    if op.context is None:
        recover_contexts([op], None, [each for each in around if isinstance(each, Branch)])


def _switches_on(predicate: Tensor) -> list[Operation]:
    while predicate.op.type == "Identity":
        predicate = predicate.op.inputs[0]
    copies = reachable([predicate.op], lambda op: (x for x in _readers(op) if x.type == "Identity"))
    return [reader for op in copies for reader in _readers(op) if IsSwitch(reader)]


def _readers(op: Operation) -> list[Operation]:
    return [reader for output in op.outputs for reader in output.readers]
