"""The names of the variable scopes that have been opened, which default names must avoid."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple


class OpenedNames(NamedTuple):
    """A tree of the names' parts. A change gives a new one, so going back to an earlier one is free."""

    is_opened: bool = False
    below: Mapping[str, "OpenedNames"] = {}

    def _changed(
        self, parts: Sequence[str], change: Callable[["OpenedNames"], "OpenedNames"]
    ) -> "OpenedNames":
        if not parts:
            return change(self)
        child = self.below.get(parts[0], _NONE)._changed(parts[1:], change)
        return OpenedNames(self.is_opened, {**self.below, parts[0]: child})

    def unused_suffix(self, name: str) -> str:
        """The first of "", "_1", "_2"... with which `name` has not been opened."""
        *parents, last = name.split("/")
        siblings, suffix, count = self.below, "", 0
        for part in parents:
            siblings = siblings.get(part, _NONE).below
        while siblings.get(last + suffix, _NONE).is_opened:
            count += 1
            suffix = f"_{count}"
        return suffix

    def adding(self, name: str) -> "OpenedNames":
        return self._changed(name.split("/"), lambda node: OpenedNames(True, node.below))

    def forgetting_below(self, name: str) -> "OpenedNames":
        return self._changed(name.split("/"), lambda node: OpenedNames(node.is_opened))


_NONE = OpenedNames()
