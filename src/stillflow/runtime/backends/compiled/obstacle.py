"""Why a segment cannot be compiled as it was cut."""

from typing import NamedTuple

from stillflow.runtime.ir.nodes import Node


class Obstacle(NamedTuple):
    """The segment must be cut again: with `static` as a static argument, or else with a node on the host."""

    position: int
    """Of that node, among those of the segment that compute."""
    reason: str
    static: int | None = None


class Untraceable(Exception):
    """Carries an obstacle out through JAX's control-flow functions."""

    def __init__(self, node: Node, reason: str, static: int | None = None) -> None:
        super().__init__(reason)
        self.node = node
        self.static = static
