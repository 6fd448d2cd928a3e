"""Which version of a variable an op sees.

Each write has a bit, and every value carries the bits of the writes among its ancestors. An op sees
the latest of those, or the initial version if there is none. Writes build on each other in order.
"""

from collections.abc import Callable

from stillflow.runtime.state.variables import Stored


class Versions:
    """The versions made in one loop iteration, or outside every loop."""

    def __init__(self, initial: Callable[[Stored], int]) -> None:
        self._initial = initial
        self._slots: dict[tuple[Stored, int], int] = {}
        self.written: dict[Stored, int] = {}
        """The bits of each variable's writes."""

    def visible(self, variable: Stored, ancestors: int) -> int:
        seen = ancestors & self.written.get(variable, 0)
        return self._slots[variable, seen.bit_length()] if seen else self._initial(variable)

    def latest(self, variable: Stored) -> int:
        return self.visible(variable, -1)

    def made_by(self, writes: int) -> list[int]:
        return [slot for (_, position), slot in self._slots.items() if writes >> (position - 1) & 1]

    def record(self, variable: Stored, bit: int, slot: int) -> None:
        self.written[variable] = self.written.get(variable, 0) | bit
        self._slots[variable, bit.bit_length()] = slot
