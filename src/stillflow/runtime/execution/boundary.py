"""What goes into and comes out of a segment."""

from collections.abc import Sequence
from dataclasses import dataclass

from stillflow.runtime.ir.nodes import Node, Slots
from stillflow.runtime.state.session import Stored


@dataclass(frozen=True)
class Boundary:
    nodes: Sequence[Node]
    slots: Slots
    arrays: list[int]
    """Inputs whose shapes compiled code is specialized on."""
    keys: list[int]
    """Inputs whose values it is specialized on."""
    handles: list[int]
    loads: dict[int, Stored]
    """Versions to take from the session."""
    stores: dict[int, Stored]
    """Every version loaded or made here, in order. Each variable's last goes back to the session."""
    outputs: list[int]
    device: tuple[str, int]
    """The platform and the number of the device that compiled code runs on."""
    pads: bool = False
    """Whether this is one loop, compiled once for every length up to that of its padded TensorArrays."""

    def commits(self) -> dict[Stored, int]:
        return {stored: slot for slot, stored in self.stores.items() if slot not in self.loads}


class Obstacle(Exception):
    """Tracing needs the plan cut differently: with `key` specialized on, or else with `node` on the host."""

    def __init__(self, node: Node, reason: str, key: int | None = None) -> None:
        super().__init__(reason)
        self.node = node
        self.key = key
