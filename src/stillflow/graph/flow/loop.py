"""A while loop: its frame, its variables, and the values that it takes from outside."""

from collections.abc import Sequence
from dataclasses import dataclass

from stillflow.base.shapes import Shape
from stillflow.graph.emit import raw
from stillflow.graph.flow.context import (
    FlowContext,
    add_flow_node,
    admit,
    building_in,
    finishes_in,
    is_within,
    loop_of,
)
from stillflow.graph.flow.kinds import ENTER, EXIT, NEXT_ITERATION, SWITCH
from stillflow.graph.graph import Graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def is_invariant(tensor: Tensor) -> bool:
    """Whether `tensor` is an outside value as every iteration of a loop sees it."""
    return tensor.op.type in ENTER and tensor.op.attrs["is_constant"]


@dataclass(frozen=True)
class LoopVariable:
    """The cycle through one Merge. The loop's condition sees `current`."""

    loop: "Loop"
    current: Tensor

    def _source(self, is_back_edge: bool) -> Operation:
        return next(x.op for x in self.current.op.inputs if (x.op.type in NEXT_ITERATION) == is_back_edge)

    @property
    def enter(self) -> Operation:
        return self._source(False)

    @property
    def following(self) -> Tensor:
        return self._source(True).inputs[0]

    def switch(self) -> Operation:
        condition = self.loop.condition
        for op in self.current.readers:
            if op.type in SWITCH and op.inputs[1] is condition:
                return op
        return add_flow_node("Switch", [self.current, condition], self.loop)

    def open(self) -> Tensor:
        """The value for the body."""
        return add_flow_node("Identity", [self.switch().outputs[1]], self.loop).outputs[0]

    def close(self, following: Tensor) -> None:
        """Gives the variable its value for the next iteration."""
        with self.loop.entered():
            self.current.op.replace_input(1, raw.NextIteration(following))

    def result(self) -> Tensor:
        leaving = self.switch().outputs[0]
        found = next((op for op in leaving.readers if op.type in EXIT), None)
        result = (found or add_flow_node("Exit", [leaving], self.loop)).outputs[0]
        result.context = self.loop.outer
        return result


class Loop(FlowContext):
    condition: Tensor
    """The output of LoopCond."""

    def __init__(self, graph: Graph, name: str, outer: FlowContext | None, parallel_iterations: int) -> None:
        super().__init__(graph, name, outer)
        self.loop = self
        self.parallel_iterations = parallel_iterations
        self.back_prop = True
        self.swap_memory = False
        self.maximum_iterations: Tensor | None = None
        self.variables: list[LoopVariable] = []
        self.began_as_ref: dict[Tensor, Tensor] = {}
        """The values given to the body that started as refs, each with that ref."""
        self.bound_refs: dict[Tensor, Tensor] = {}
        """Those that the body changes, each with its ref inside the loop."""

    def shows(self, op: Operation) -> bool:
        return op.type in EXIT and (self.outer is None or self.outer.shows(op))

    def _enter(self, tensor: Tensor, is_constant: bool, after: Sequence[Operation] = ()) -> Tensor:
        op_type = "RefEnter" if is_constant and tensor.dtype.is_ref else "Enter"
        attrs = {"frame_name": self.name, "parallel_iterations": self.parallel_iterations}
        return add_flow_node(
            op_type, [tensor], self, "Enter", after, is_constant=is_constant, **attrs
        ).outputs[0]

    def bring_in(self, tensor: Tensor, name: str) -> Tensor:
        """It also waits for the outside ops that have no value to enter by, such as a resource's update."""
        waits = self.graph.scope.control_inputs
        outside = [op for op in waits if not op.outputs and is_within(self.outer, finishes_in(op))]
        (tensor,), after = admit(self.outer, name, [tensor], outside, may_need_pivot=False)
        return self._enter(tensor, True, after)

    def capture_control(self, op: Operation) -> Operation | None:
        if loop_of(finishes_in(op)) is self:
            return op
        # Only a value can enter a frame. The wait for an outside op that has none is left to `bring_in`.
        return self.capture(op.outputs[0]).op if op.outputs else None

    def needs_pivot(self, inputs: Sequence[Tensor], control_inputs: Sequence[Operation]) -> bool:
        return all(map(is_invariant, inputs))

    def add_variable(self, initial: Tensor, shape: Shape) -> LoopVariable:
        """A variable that starts after the control dependencies in force. It must be closed later."""
        (initial,), after = admit(self.outer, self.name, [initial], list(self.graph.scope.control_inputs))
        if isinstance(self.outer, Loop) and self.outer.pivot is not None and is_invariant(initial):
            after.append(self.outer.pivot)
        entered = self._enter(initial, False, after)
        entered.static_shape = shape
        merge = add_flow_node("Merge", [entered, entered], self, N=2)
        self.graph.prevent_feeding(entered)
        self.variables.append(LoopVariable(self, merge.outputs[0]))
        self.pivot = self.pivot or merge
        return self.variables[-1]

    def start_body(self, goes_on: Tensor) -> list[Tensor]:
        """Ends the condition. Gives each variable's value for the body."""
        with building_in(self.graph, self):
            self.condition = raw.LoopCond(goes_on)
            values = [variable.open() for variable in self.variables]
        self.pivot = values[0].op
        return values

    def invariants(self) -> list[Tensor]:
        return [op.outputs[0] for op in self.members if op.type in ENTER and op.attrs["is_constant"]]
