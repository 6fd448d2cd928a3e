"""An initializer that throws away the values just restored."""

from collections.abc import Mapping
from typing import Any

from stillflow.base.wording import counted, listing
from stillflow.diagnostics.graphs import variables_in
from stillflow.diagnostics.history import History, Step, Write
from stillflow.diagnostics.silent.watcher import Observer, Watcher
from stillflow.graph import origin
from stillflow.graph.operation import Operation


class OverwrittenRestore(Watcher):
    """Waits until the fresh values are used, since a loop over checkpoints restores again before that."""

    kind = "restore"

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._filled: dict[Operation, str] = {}
        """Variables that hold restored or loaded values, and where those came from."""
        self.pending: dict[Operation, str] = {}
        self._line: origin.Origin = ()

    def observer(self, step: Step) -> Observer | None:
        filled = [*step.writes[Write.RESTORE], *step.writes[Write.LOAD]]
        if step.trained or not (filled or step.writes[Write.INITIALIZE]):
            return None

        is_wholesale = any(getattr(fetch, "type", "") == "NoOp" for fetch in step.fetches)

        def observe(feeds: Mapping[Any, Any], results: Any) -> bool:
            # Starting afresh after training, as for the next fold, is meant.
            if self.history.has_trained:
                return False
            self._overwrite(step.writes[Write.INITIALIZE], is_wholesale)
            for variable in filled:
                is_restored = variable in step.writes[Write.RESTORE]
                self._filled[variable] = (
                    f"restored from {self.history.restored[variable]}" if is_restored else "loaded"
                )
                self.pending.pop(variable, None)
            return True

        return observe

    def _overwrite(self, initialized: Mapping[Operation, Operation], is_wholesale: bool) -> None:
        if not initialized or not self._filled:
            return
        weights = [op for op in variables_in(self.history.graph) if op in self._filled]
        # Initializing only some of them, such as the last layer, or each by its own op, is meant too.
        if is_wholesale and weights and all(op in initialized for op in weights):
            self.pending, self._line = {op: self._filled[op] for op in weights}, origin.capture()
        self._filled = {op: how for op, how in self._filled.items() if op not in initialized}

    def check_use(self, step: Step) -> None:
        if not step.used.isdisjoint(self.pending):
            self.finish()

    def finish(self) -> None:
        lost, self.pending = self.pending, {}
        if lost:
            self.warn(
                self._line,
                f"This initializer overwrote {counted(len(lost), 'variable')} "
                f"({listing(op.name for op in lost)}) "
                f"just {next(iter(lost.values()))}, so the model is back at its initial values.",
                "run the initializer first and restore after it, or initialize only the new variables.",
            )
