"""Everything that is worked out once for a set of fetches and fed tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.base.errors import InvalidArgumentError, NotFoundError, UnknownError
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.runtime.nodes import COPY, Slots
from stillflow.runtime.planner.block import Block, Value, When
from stillflow.runtime.planner.lowering import Lowering, require_kernels
from stillflow.runtime.planner.pruning import drop_unused_merges
from stillflow.runtime.planner.schedule import schedule
from stillflow.runtime.planner.unique_rows import pad_unique_rows
from stillflow.runtime.program import Program, Scope
from stillflow.runtime.state import Run, State, Stored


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
        self._slots = slots = Slots()
        initial: dict[Stored, int] = {}

        def initial_version(variable: Stored) -> int:
            if variable not in initial:
                initial[variable] = block.new_version(variable)
            return initial[variable]

        block = Block(slots, initial_version)
        lowering = Lowering(state, When())
        self._feeds = [slots.add(tensor.dtype, tensor.static_shape) for tensor in feeds]
        lowering.fed = {tensor: Value(When(), slot) for tensor, slot in zip(feeds, self._feeds)}
        wanted = [*(tensor.op for tensor in fetches if tensor not in lowering.fed), *targets]
        frame = schedule(wanted, lowering.fed)
        require_kernels(frame)
        for op in wanted:
            if op.context is not None and op.context.loop is not None and not op.type.endswith("Exit"):
                raise InvalidArgumentError.of("A node inside a while loop cannot be fetched.", op)
        lowering.lower_all(block, frame.members)
        self._results = [self._result(block, tensor, lowering.value(tensor)) for tensor in fetches]

        nodes = drop_unused_merges(block.nodes, self._results, slots)
        stored = {slot: variable for variable, slot in initial.items()}
        nodes, stored = state.distribute(nodes, self._results, stored, slots)
        if state.settings.compile != "never":
            pad_unique_rows(nodes, self._results, slots)
        # A run that fetches nothing, such as a queue runner's, has no answer to keep the same.
        self._reads = None if block.versions.written or not fetches else list(initial)
        names = [tensor.name for tensor in fetches] + [op.name for op in targets]
        shown = ", ".join(names[:6]) + ", ..." * (len(names) > 6)
        state.settings.log(f"{name} runs {shown}, fed {', '.join(x.name for x in feeds) or 'nothing'}")
        self.nodes = nodes
        self._program = Program(nodes, self._results, stored, Scope(name, slots, state))

    def _result(self, block: Block, tensor: Tensor, value: Value) -> int:
        """A variable or an alias of one is read at the end of the run."""
        slot = block.read(value, When(writes=-1))
        if slot not in self._slots.variables and not value.when.guard:
            return slot
        return block.add_kernel(tensor.op, COPY, [slot], [self._slots.add_like(slot)], value.when).outputs[0]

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
        except (InvalidArgumentError, NotFoundError, UnknownError) as error:
            error.sources = error.sources or run.sources
            raise
        results = [env[slot] for slot in self._results]
        for index, result in enumerate(results):
            if result is None:
                raise InvalidArgumentError.of(
                    f"Retval[{index}] does not have value: it is in a branch that was not taken.",
                    self._fetches[index].op,
                )
        return results
