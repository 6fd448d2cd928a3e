"""A ref tensor as a loop variable, which the loop's body changes in place.

A loop carries values. The body's first update of one that began as a ref binds it to its variable again.
"""

from stillflow.base.arguments import not_supported
from stillflow.graph.emit import raw
from stillflow.graph.flow.context import building_in
from stillflow.graph.flow.loop import Loop, LoopVariable
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def _variable_of(ref: Tensor) -> Operation:
    while ref.op.inputs and ref.op.inputs[0].dtype.is_ref:
        ref = ref.op.inputs[0]
    return ref.op


def _updates_through(ref: Tensor) -> list[Operation]:
    """The nodes of the loop's own body that pass the ref on."""
    found, pending = [], [ref]
    while pending:
        for op in pending.pop().readers:
            if op.context is ref.context and op.outputs and op.outputs[0].dtype.is_ref:
                found.append(op)
                pending.append(op.outputs[0])
    return found


def as_ref(tensor: Tensor) -> Tensor:
    """The ref that a loop's body was given as `tensor`, or else `tensor` itself."""
    loop = getattr(tensor, "context", None)
    if not isinstance(loop, Loop) or tensor not in loop.began_as_ref:
        return tensor
    if tensor not in loop.bound_refs:
        # An Assign, so that a gradient that a program registers for updates reaches the earlier iterations.
        with building_in(tensor.graph, loop):
            loop.bound_refs[tensor] = raw.Assign(loop.began_as_ref[tensor], tensor, validate_shape=False)
        loop.bound_refs[tensor].static_shape = tensor.static_shape
    return loop.bound_refs[tensor]


def next_value(variable: LoopVariable, given: Tensor, returned: Tensor) -> Tensor:
    """What to carry on, when the body was `given` one tensor and `returned` another."""
    loop = variable.loop
    if (ref := loop.bound_refs.get(given)) is None:
        return returned
    owner = _variable_of(ref)
    if returned is not given and not (returned.dtype.is_ref and _variable_of(returned) is owner):
        raise ValueError(
            f"The loop's body changes the ref {owner.name!r}, so it must return that ref or an update's "
            f"result, and not {returned.name!r}.\n{returned.op.describe()}"
        )
    entered = [x for x in loop.invariants() if x.dtype.is_ref and _variable_of(x) is owner]
    users = [op for x in entered for op in x.readers if op is not ref.op]
    is_nested = any(op.type in ("RefSwitch", "RefEnter") for op in ref.readers)
    if is_nested or any(op.outputs and op.outputs[0].dtype.is_ref for op in users):
        not_supported(f"Changing the loop variable {owner.name!r} in a nested block, or by a second name,")
    for reader in list(given.readers):
        for position, source in enumerate(reader.inputs):
            if source is given and reader is not ref.op:
                reader.replace_input(position, ref)
    with loop.entered(), ref.graph.control_dependencies(_updates_through(ref)):
        return raw.Identity(ref if returned is given else returned)
