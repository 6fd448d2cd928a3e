"""The gradients of Switch and Merge, each of which is the other."""

from typing import TYPE_CHECKING, Any

from stillflow.graph.basics import merged, zeros_like
from stillflow.graph.composite import map_components
from stillflow.graph.emit import raw
from stillflow.graph.flow.context import FlowContext, capture_in, is_within
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.graph.backprop.sweep import Sweep


def _captured(context: FlowContext | None, grad: Any) -> Any:
    return map_components(lambda part: capture_in(context, part), grad)


def _side_gradient(sweep: "Sweep", output: Tensor, grad: Any) -> Any:
    """The gradient of one output of a Switch, as a value that exists only if that output does."""
    if output.context is output.op.context:
        # A bare `switch` has no branch to build in, and a gradient made from constants exists on both sides.
        if grad is None:
            return raw.ZerosLike(output)
        return map_components(lambda part: raw.Switch(part, output.op.inputs[1])[output.value_index], grad)
    with sweep.beside(output.context):
        grad = zeros_like(output.op.inputs[0]) if grad is None else grad
    return _captured(sweep.mirror(output.context), grad)


def switch_gradient(sweep: "Sweep", op: Operation, grads: list[Any]) -> Any:
    if op.inputs[1].op.type == "LoopCond":
        return grads[1]
    for output, grad in zip(op.outputs, grads):
        if output.context is not op.context and is_within(sweep.graph.scope.flow, output.context):
            return grad  # the gradients are being taken inside this very branch
    return merged([_side_gradient(sweep, *side) for side in zip(op.outputs, grads)], "cond_grad")


def merge_gradient(sweep: "Sweep", op: Operation, grad: Any) -> list[Any]:
    def for_input(index: int, tensor: Tensor) -> Any:
        if tensor.context is not op.context:
            return _captured(sweep.mirror(tensor.context), grad)
        chosen = raw.Equal(op.outputs[1], index)
        return map_components(lambda part: raw.Switch(part, chosen)[1], grad)

    return [for_input(index, x) if x in sweep.between else None for index, x in enumerate(op.inputs)]
