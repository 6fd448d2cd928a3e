"""Spreads compilable nodes over the devices of this process."""

from stillflow.graph.operation import Operation
from stillflow.graph.registry import Effect
from stillflow.runtime.devices.placement import Device, Placement
from stillflow.runtime.ir.nodes import KernelNode, MergeNode, Node, computing
from stillflow.runtime.ir.rounds import in_rounds, without_barriers
from stillflow.runtime.ir.slots import Slots


def _deciding_op(node: Node, slots: Slots) -> Operation:
    """A write happens where its variable is."""
    if isinstance(node, KernelNode) and node.rule.effect is Effect.WRITES_VARIABLES and node.variables:
        return slots.variables[node.inputs[node.variables[0]]].op
    if isinstance(node, MergeNode) and node.outputs[0] in slots.variables:
        return slots.variables[node.outputs[0]].op
    return node.op


def by_device(nodes: list[Node], slots: Slots, placement: Placement) -> list[tuple[Device, list[Node]]]:
    """The nodes in groups for one device each, in running order."""
    if not placement.has_several:
        return [(placement.devices[0], nodes)]
    devices = {node: placement.device_of(_deciding_op(node, slots)) for node in computing(nodes)}
    if len(used := set(devices.values())) < 2:
        return [(device, nodes) for device in used]
    return [group for groups in in_rounds(without_barriers(nodes), devices) for group in groups.items()]
