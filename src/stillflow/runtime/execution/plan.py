"""Everything that is worked out once for a set of fetches and fed tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.base.errors import InvalidArgumentError, NotFoundError, UnknownError
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.runtime.execution.program import Program, Scope
from stillflow.runtime.lowering.whole_run import WholeRun, check_taken
from stillflow.runtime.passes.dead_code import drop_unused_merges
from stillflow.runtime.passes.overlap_buffers import overlap_puts_and_takes, withdraw_unfinished_puts
from stillflow.runtime.passes.pad_unique_rows import pad_unique_rows
from stillflow.runtime.state.session import Run, State


class Plan:
    def __init__(
        self,
        state: State,
        name: str,
        fetches: Sequence[Tensor],
        targets: Sequence[Operation],
        feeds: Sequence[Tensor],
    ) -> None:
        self._state = state
        self._fetches = fetches
        whole = WholeRun(state, fetches, targets, feeds)
        self._slots = slots = whole.slots
        self._feeds = whole.feeds
        self._results = [whole.result(tensor) for tensor in fetches]
        block, initial = whole.block, whole.initial
        nodes = drop_unused_merges(block.nodes, self._results, slots)
        stored = {slot: variable for variable, slot in initial.items()}
        nodes, stored = state.distribute(nodes, self._results, stored, slots)
        nodes = overlap_puts_and_takes(nodes, slots)
        if state.settings.compile != "never":
            pad_unique_rows(nodes, self._results, slots)
        # A run that fetches nothing, such as a queue runner's, has no answer to keep the same.
        self._reads = None if block.versions.written or not fetches else list(initial)
        names = [tensor.name for tensor in fetches] + [op.name for op in targets]
        shown = ", ".join(names[:6]) + ", ..." * (len(names) > 6)
        state.settings.log(f"{name} runs {shown}, fed {', '.join(x.name for x in feeds) or 'nothing'}")
        self.nodes = nodes
        self._program = Program(nodes, self._results, stored, Scope(name, slots, state))

    def run(self, fed: Sequence[np.ndarray], timeout_ms: int = 0) -> list[Any]:
        """The fetched arrays, which may share memory with feeds, constants and variables."""
        if self._state.closed:
            self._state.check_open()
        run = Run(self._state, timeout_ms, self._reads, bool(fed))
        results = self.execute(fed, run)
        if timeout_ms:
            run.check_alive()
        return results

    def execute(self, fed: Sequence[np.ndarray], run: Run) -> list[Any]:
        env = self._slots.constants.copy()
        for slot, value in zip(self._feeds, fed):
            env[slot] = value
        try:
            with np.errstate(all="ignore"):
                self._program.run(env, run)
        except BaseException as error:
            withdraw_unfinished_puts(self.nodes, env)
            if isinstance(error, (InvalidArgumentError, NotFoundError, UnknownError)):
                error.sources = error.sources or run.sources
            raise
        results = [env[slot] for slot in self._results]
        check_taken(self._fetches, results)
        return results
