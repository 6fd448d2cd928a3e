"""Lets segments on different devices work at the same time."""

import contextvars
import copy
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from stillflow.runtime.backends.host.interpreter import Runnable
from stillflow.runtime.ir.nodes import Node, SegmentNode
from stillflow.runtime.ir.slots import Env, Slots
from stillflow.runtime.state.run import Run


class SideBySide:
    def __init__(self, works: Mapping[SegmentNode, Runnable]) -> None:
        self._works = works

    def run(self, env: Env, run: Run) -> None:
        # A segment clears the slots that it has done with, which another may still need.
        envs = [env.copy() for _ in self._works]
        with ThreadPoolExecutor(len(envs)) as threads:
            running = [  # the context holds NumPy's error settings
                threads.submit(contextvars.copy_context().run, work.run, its_env, copy.copy(run))
                for work, its_env in zip(self._works.values(), envs)
            ]
        for segment, its_env, future in zip(self._works, envs, running):
            future.result()
            for slot in segment.outputs:
                env[slot] = its_env[slot]


def _only_computes(segment: SegmentNode, slots: Slots) -> bool:
    writes = any(not variable.is_stream for variable in segment.commits())
    return segment.device is not None and not writes and not any(map(slots.holds_handle, segment.inputs))


def _can_join(batch: list[Node], joining: list[Node], slots: Slots) -> bool:
    segments = [node for node in batch + joining if isinstance(node, SegmentNode)]
    made = {slot for node in batch if isinstance(node, SegmentNode) for slot in node.outputs}
    return (
        len({segment.device for segment in segments}) == len(segments)
        and all(_only_computes(segment, slots) for segment in segments)
        and made.isdisjoint(slot for node in joining for slot in node.inputs)
    )


def in_batches(nodes: Sequence[Node], slots: Slots) -> list[list[Node]]:
    """Joins neighbours that need nothing of each other. A batch's transfers go first, then its segments."""
    batches: list[list[Node]] = []
    waiting: list[Node] = []
    for node in nodes:
        waiting.append(node)
        if isinstance(node, SegmentNode):
            if batches and _can_join(batches[-1], waiting, slots):
                batches[-1] += waiting
            else:
                batches.append(waiting)
            waiting = []
    return [*batches, waiting] if waiting else batches
