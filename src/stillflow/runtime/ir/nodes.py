"""The planned form of a graph: nodes that read and write numbered slots, each slot written once.

Variables are explicit here: every write makes a new slot, a version. So are branches: a node has a
guard and runs only if that holds. A slot holds None if its node did not run, or if it is a version
of an uninitialized variable.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stillflow.base.dtypes import DType
from stillflow.base.shapes import Shape
from stillflow.graph.operation import Operation
from stillflow.graph.registry import Effect, Rule
from stillflow.runtime.state.session import Stored

Guard: TypeAlias = tuple[tuple[int, bool], ...]
"""Pairs of a predicate's slot and the value that it must have, outermost first."""

SHAPE_READERS = frozenset({"Shape", "ShapeN", "Size", "Rank", "VariableShape"})
COPY = Rule(lambda k, value: value, shape=None)
"""Takes a snapshot of a variable."""


@dataclass(eq=False, kw_only=True)
class Node:
    """By itself, a barrier: it computes nothing and only orders other nodes."""

    op: Operation
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    guard: Guard = ()
    after: tuple["Node", ...] = ()
    host_reason: str = ""
    """Why this cannot be compiled, if it cannot."""

    def uses(self) -> list[int]:
        return self.inputs + [slot for slot, _ in self.guard]

    def effects(self) -> set[Effect]:
        return set()


@dataclass(eq=False, kw_only=True)
class KernelNode(Node):
    rule: Rule
    kernel: Callable[..., Any]
    """Takes the op's inputs and then any that the planner added; returns `outputs`."""
    attrs: dict[str, Any]
    static: list[int] = field(default_factory=list)
    """Positions in `inputs`."""
    variables: list[int] = field(default_factory=list)
    """Positions of the inputs that the kernel takes as variables, initialized or not."""

    def effects(self) -> set[Effect]:
        return {self.rule.effect}


@dataclass(eq=False, kw_only=True)
class MergeNode(Node):
    """Gives the first input whose condition holds, or else the last."""

    conditions: list[Guard]

    def uses(self) -> list[int]:
        return super().uses() + [slot for condition in self.conditions for slot, _ in condition]


class Carried(NamedTuple):
    initial: int
    current: int
    following: int


@dataclass(eq=False, kw_only=True)
class LoopNode(Node):
    """Runs `head`, then `body` and `head` again while the predicate holds. `outputs` copy `results`."""

    carried: list[Carried]
    head: list[Node]
    predicate: int
    body: list[Node]
    results: list[int]

    def effects(self) -> set[Effect]:
        return {effect for node in self.head + self.body for effect in node.effects()}


def every_node(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if isinstance(node, LoopNode):
            yield from every_node(node.head + node.body)


def outside_inputs(nodes: Sequence[Node]) -> list[int]:
    """The slots that `nodes` use and do not make."""
    made = {slot for node in nodes for slot in node.outputs}
    return list({slot: None for node in nodes for slot in node.uses() if slot not in made})


class Slots:
    """What is known of each slot when the plan is made."""

    def __init__(self) -> None:
        self.dtypes: list[DType] = []
        self.shapes: list[Shape] = []
        self.constants: list[Any] = []
        self.variables: dict[int, Stored] = {}
        """The variable that a slot is a version of."""

    def add(self, dtype: DType, shape: Shape, constant: np.ndarray | None = None) -> int:
        self.dtypes.append(dtype.base_dtype)
        self.shapes.append(shape)
        self.constants.append(constant)
        return len(self.dtypes) - 1

    def add_like(self, slot: int) -> int:
        return self.add(self.dtypes[slot], self.shapes[slot])

    def is_constant(self, slot: int) -> bool:
        return self.constants[slot] is not None

    def holds_objects(self, slot: int) -> bool:
        dtype = self.dtypes[slot]
        return dtype.numpy.hasobject or dtype.is_quantized
