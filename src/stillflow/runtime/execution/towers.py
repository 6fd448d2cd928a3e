"""Spreads compilable nodes over the devices of this process, and lets those work at the same time."""

import contextvars
import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from stillflow.graph.operation import Operation
from stillflow.graph.registry import Effect
from stillflow.runtime.backends.host.interpreter import Runnable
from stillflow.runtime.backends.host.kernel_steps import Env
from stillflow.runtime.devices.placement import Placement
from stillflow.runtime.execution.segment import HostSegment, Segment
from stillflow.runtime.ir.nodes import KernelNode, MergeNode, Node, Slots
from stillflow.runtime.ir.rounds import in_rounds, without_barriers
from stillflow.runtime.state.session import Run


def _deciding_op(node: Node, slots: Slots) -> Operation:
    """A write happens where its variable is."""
    if isinstance(node, KernelNode) and node.rule.effect is Effect.WRITES_VARIABLES and node.variables:
        return slots.variables[node.inputs[node.variables[0]]].op
    if isinstance(node, MergeNode) and node.outputs[0] in slots.variables:
        return slots.variables[node.outputs[0]].op
    return node.op


def device_of(nodes: Sequence[Node], slots: Slots, placement: Placement) -> tuple[str, int]:
    """JAX's platform and number for the device of a group from `by_device`."""
    node = next((node for node in nodes if type(node) is not Node), nodes[0])
    device = placement.device_of(_deciding_op(node, slots))
    return device.device_type.lower(), device.number


def by_device(nodes: list[Node], slots: Slots, placement: Placement) -> list[list[Node]]:
    """The nodes in groups for one device each, in running order."""
    placed = [node for node in nodes if type(node) is not Node] if placement.has_several else []
    devices = {node: device_of([node], slots, placement) for node in placed}
    if len(set(devices.values())) < 2:
        return [nodes]
    return [group for groups in in_rounds(without_barriers(nodes), devices) for group in groups.values()]


class _SideBySide:
    def __init__(self, segments: list[HostSegment]) -> None:
        self._segments = segments

    def run(self, env: Env, run: Run) -> None:
        # A segment clears the slots that it has done with, which another may still need.
        envs = [env.copy() for _ in self._segments]
        with ThreadPoolExecutor(len(envs)) as threads:
            running = [  # the context holds NumPy's error settings
                threads.submit(contextvars.copy_context().run, segment.run, its_env, copy.copy(run))
                for segment, its_env in zip(self._segments, envs)
            ]
        for segment, its_env, work in zip(self._segments, envs, running):
            work.result()
            for slot in segment.boundary.outputs:
                env[slot] = its_env[slot]


def _only_computes(segment: HostSegment) -> bool:
    boundary = segment.boundary
    writes = any(not variable.is_stream for variable in boundary.commits())
    return isinstance(segment, Segment) and not writes and not boundary.handles


def _are_independent(earlier: HostSegment, later: HostSegment) -> bool:
    first, second = earlier.boundary, later.boundary
    return (
        first.device != second.device
        and set(first.outputs).isdisjoint(second.arrays + second.keys)
        and _only_computes(earlier)
        and _only_computes(later)
    )


def side_by_side(steps: Sequence[tuple[HostSegment, list[int]]]) -> list[tuple[Runnable, list[int]]]:
    """Joins neighbours that need nothing of each other. Each step comes with the slots that it finishes."""
    batches: list[tuple[list[HostSegment], list[int]]] = []
    for segment, finished in steps:
        if not batches or not all(_are_independent(other, segment) for other in batches[-1][0]):
            batches.append(([], []))
        batches[-1][0].append(segment)
        batches[-1][1].extend(finished)
    return [(batch[0] if len(batch) == 1 else _SideBySide(batch), finished) for batch, finished in batches]
