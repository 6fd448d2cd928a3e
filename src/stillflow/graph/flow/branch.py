"""One side of a conditional."""

from stillflow.graph.emit import raw
from stillflow.graph.flow.context import FlowContext, add_flow_node, capture_in, is_within
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class Branch(FlowContext):
    other: "Branch"

    def __init__(self, predicate: Tensor, side: bool, name: str, outer: FlowContext | None) -> None:
        super().__init__(predicate.graph, name, outer)
        self.predicate = predicate
        self.side = side

    @property
    def pred(self) -> Tensor:
        return self.predicate

    @property
    def branch(self) -> int:
        return int(self.side)

    def shows(self, op: Operation) -> bool:
        # An imported graph does not tell what was built in a branch from what merely depends on one.
        return self.pivot is None and self.loop is None

    def claim(self, switch: Operation) -> Tensor:
        """Makes a Switch's outputs values of this branch and of the other. Gives this one's."""
        switch.outputs[self.side].context = self
        switch.outputs[not self.side].context = self.other
        return switch.outputs[self.side]

    def bring_in(self, tensor: Tensor, name: str) -> Tensor:
        outside = capture_in(self.outer, tensor, name)
        if is_within(outside.context, self):
            return outside
        op_type = "RefSwitch" if outside.dtype.is_ref else "Switch"
        switch = add_flow_node(op_type, [outside, self.predicate], self.outer, "Switch")
        self.graph.prevent_fetching(switch)
        return self.claim(switch)


def branch_pair(predicate: Tensor, names: list[str], outer: FlowContext | None) -> tuple[Branch, Branch]:
    """The false branch and the true one, still without pivots."""
    false, true = Branch(predicate, False, names[0], outer), Branch(predicate, True, names[1], outer)
    false.other, true.other = true, false
    return false, true


def open_branches(predicate: Tensor) -> tuple[Branch, Branch]:
    """Starts a conditional in the current context: its false branch and its true one."""
    graph = predicate.graph
    switch = raw.Switch(predicate, predicate)[0].op
    # Going through a node of its own puts both branches after the control dependencies in force.
    gate = raw.Identity(predicate, name="pred_id")
    true_name, false_name = graph.unique_name("cond_text"), graph.unique_name("cond_text")
    false, true = branch_pair(gate, [false_name, true_name], graph.scope.flow)
    for branch, name in ((true, "switch_t"), (false, "switch_f")):
        branch.pivot = add_flow_node("Identity", [branch.claim(switch)], branch, name)
    return false, true
