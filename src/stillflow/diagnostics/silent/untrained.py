"""A loss that is fetched again and again while the updates that were built for it never run."""

from collections.abc import Sequence
from typing import Any

from stillflow.base.wording import listing
from stillflow.diagnostics.graphs import located, variables_in
from stillflow.diagnostics.history import History, Step, written_variable
from stillflow.diagnostics.silent.losses import differentiated_with, fetched_losses
from stillflow.diagnostics.silent.watcher import Observer, Watcher
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

# Scoring a fresh model before training it looks the same for a while. So the warning waits for the
# session's end, unless the loss keeps coming back to values that it has had before.
_MANY_RUNS = 30
_MANY_REPEATS = 2000


def _updates(gradients: Sequence[Tensor]) -> dict[Operation, Operation]:
    """The variables that are written from these gradients, each with the op that does it."""
    updates = {}
    pending = [op for gradient in gradients for op in gradient.readers]
    seen = set(pending)
    for op in pending:
        if (variable := written_variable(op)) is not None:
            updates[variable] = op
        readers = {reader for output in op.outputs for reader in output.readers} - seen
        seen |= readers
        pending += readers
    return updates


class SkippedUpdates(Watcher):
    kind = "updates"

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._suspects: list[tuple[Step, Tensor]] = []

    def _is_untouched(self, step: Step) -> bool:
        history = self.history
        return (
            bool(history.initializers)
            and not history.restored
            and history.changed.isdisjoint(self._weights(step))
        )

    def _weights(self, step: Step) -> set[Operation]:
        return step.used.intersection(variables_in(self.history.graph))

    def observer(self, step: Step) -> Observer | None:
        losses = [] if step.trained else fetched_losses(step)
        position = next((at for at in losses if differentiated_with(step.fetches[at])), None)
        if position is None or not self._is_untouched(step):
            return None
        self._suspects.append((step, step.fetches[position]))
        values: set[float] = set()

        def observe(feeds: Any, results: Sequence[Any]) -> bool:
            values.add(results[position])
            if step.runs - len(values) >= _MANY_REPEATS:
                self.finish()
            return bool(self._suspects) and not self.history.has_trained and step.runs < 100 * _MANY_REPEATS

        return observe

    def finish(self) -> None:
        suspects, self._suspects = self._suspects, []
        for step, loss in suspects:
            if step.runs < _MANY_RUNS or not self._is_untouched(step):
                continue
            found = _updates([x for y in differentiated_with(loss) for x in loss.graph.differentiated[y]])
            updates = {variable: found[variable] for variable in step.variables if variable in found}
            if updates and self.history.changed.isdisjoint(updates):
                first = min(updates.values(), key=lambda op: op.id)
                self.warn(
                    first.origin,
                    f"The loss {located(loss.op)} was fetched {step.runs} times, but the update of "
                    f"{listing(op.name for op in updates)} that this line builds was never run, "
                    "so nothing was learned.",
                    "fetch the update too, as in sess.run([loss, train_op]): building an op does not run it.",
                )
