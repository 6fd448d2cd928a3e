"""Works out the branches and loops of imported nodes from how they are wired."""

from collections.abc import Collection, Iterable

from stillflow.graph.flow.branch import Branch, branch_pair
from stillflow.graph.flow.context import FlowContext, finishes_in, is_within, loop_of
from stillflow.graph.flow.kinds import ENTER, EXIT, MERGE, NEXT_ITERATION, SWITCH
from stillflow.graph.flow.loop import Loop, LoopVariable
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def _depth(context: FlowContext | None) -> int:
    return 0 if context is None else sum(1 for _ in context.enclosing())


def _shared(contexts: list[FlowContext | None]) -> FlowContext | None:
    candidates: Iterable[FlowContext] = () if contexts[0] is None else contexts[0].enclosing()
    return next((x for x in candidates if all(is_within(other, x) for other in contexts)), None)


def _behind_identities(tensor: Tensor) -> Tensor:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor


class _Recovery:
    def __init__(self, base: FlowContext | None) -> None:
        self.base = base
        self.loops: dict[str, Loop] = {}
        self.branches: dict[tuple[Tensor, FlowContext | None], Branch] = {}

    def adopt(self, context: FlowContext) -> None:
        if isinstance(context, Loop):
            self.loops[context.name] = context
        elif isinstance(context, Branch):
            self.branches[_behind_identities(context.predicate), context.outer] = context

    def _deepest(self, op: Operation) -> FlowContext | None:
        found = [tensor.context for tensor in op.inputs]
        found += map(finishes_in, op.control_inputs)
        return max([self.base, *found], key=_depth)

    def _entered(self, op: Operation) -> Loop:
        name, outer = op.attrs["frame_name"], self._deepest(op)
        if name not in self.loops:
            self.loops[name] = Loop(op.graph, name, outer, op.attrs["parallel_iterations"])
        loop = self.loops[name]
        if is_within(outer, loop.outer) and not is_within(outer, loop):
            loop.outer = outer  # an invariant may come from further out than the variables do
        return loop

    def _branch(self, switch: Operation, outer: FlowContext | None) -> Branch:
        predicate = _behind_identities(switch.inputs[1])
        if (predicate, outer) not in self.branches:
            self.branches[predicate, outer] = branch_pair(predicate, [switch.name] * 2, outer)[0]
        return self.branches[predicate, outer]

    def place(self, op: Operation) -> None:
        context = self._deepest(op)
        if op.type in ENTER:
            context = self._entered(op)
        elif op.type == "ControlTrigger":
            context = loop_of(context) or self.base
        elif op.type in MERGE:
            forward = [tensor for tensor in op.inputs if tensor.op.type not in NEXT_ITERATION]
            context = _shared([tensor.context for tensor in forward] or [self.base])
            if isinstance(context, Loop) and len(forward) == 1 < len(op.inputs):
                context.variables.append(LoopVariable(context, op.outputs[0]))
        elif op.type in SWITCH:
            context = max(self.base, op.inputs[1].context, key=_depth)
        if context is not None and context is not op.context:
            context.members.append(op)
        op.context = context
        for output in op.outputs:
            output.context = context.outer if op.type in EXIT and context is not None else context
        if op.type == "LoopCond" and isinstance(context, Loop):
            context.condition = op.outputs[0]
        elif op.type in SWITCH and op.inputs[1].op.type != "LoopCond":
            self._branch(op, context).claim(op)


def recover_contexts(
    ops: Collection[Operation], base: FlowContext | None, joinable: Collection[FlowContext] = ()
) -> None:
    """`ops` are in building order, and were added in the context `base`. They may extend `joinable`."""
    if joinable or any(op.type in SWITCH or op.type in ENTER for op in ops):
        recovery = _Recovery(base)
        for context in joinable:
            recovery.adopt(context)
        for op in ops:
            recovery.place(op)
