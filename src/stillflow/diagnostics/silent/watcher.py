"""What a rule that follows a session's runs looks like."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

from stillflow.diagnostics.history import History, Step
from stillflow.diagnostics.silent.warning import warn
from stillflow.graph.origin import Origin

Observer: TypeAlias = Callable[[Mapping[Any, Any], Sequence[Any]], bool]
"""Is shown a run's feeds and results, and tells whether it wants to see the next run of that step too."""


class Watcher:
    """Looks at each step once. Only a step that seems wrong gets an observer, so the others cost nothing."""

    kind: ClassVar[str]

    def __init__(self, history: History) -> None:
        self.history = history
        self.has_warned = False

    def observer(self, step: Step) -> Observer | None:
        return None

    def finish(self) -> None:
        """The session is over."""

    def warn(self, origin: Origin, message: str, fix: str) -> None:
        if not self.has_warned:
            self.has_warned = True
            warn(self.kind, origin, message, fix)
