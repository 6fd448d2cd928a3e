"""Decides when a segment is compiled for one signature of shapes."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.runtime.ir.nodes import KernelNode, Node, every_node
from stillflow.runtime.state.session import Stored

_SAMPLE = 4096
_EXPECTED_RUNS = 300


def patience(compiled_so_far: int, is_last_chance: bool) -> float:
    """The share of a compile's cost to lose on the host before paying it.

    Most programs repeat their first few shapes for long, so those compile early; each further shape
    must earn more. A read-only run that starts on the host stays there for the same input.
    """
    return min((0.08 if is_last_chance else 0.25) * 1.5**compiled_so_far, 1.5)


def pays_back_soon(runs: int, lost: float, cost: float, compiled_so_far: int) -> bool:
    """A step that has come twice in one shape will very likely come a few hundred times more."""
    return runs >= 2 and lost / runs * max(_EXPECTED_RUNS, 4 * runs) / 1.5**compiled_so_far > cost


def initializer_wait(nodes: Sequence[Node]) -> int:
    """How many runs a part of an initializer spends on the host, however large it is.

    Cross-validation initializes again for each fold, and compiled random fills take many times their size
    in scratch space. A part with products may well be a network whose answer is kept in a variable.
    """
    has_products = any(isinstance(x, KernelNode) and x.rule.flops is not None for x in every_node(nodes))
    return 2 if has_products else 32


def _fingerprint(values: Sequence[Any]) -> int:
    digest = 0
    for value in values:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            sample = value if value.size <= _SAMPLE else value.flat[:: value.size // _SAMPLE | 1]
            digest = zlib.crc32(sample.tobytes(), digest)
    return digest


class HostHistory:
    """The inputs that a read-only run has answered on the host since its variables last changed.

    The tiers differ in the last bits, and the same question must get the same answer.
    """

    def __init__(self) -> None:
        self._writes = -1
        self._inputs: set[int] = set()

    def _forget_if_changed(self, variables: Sequence[Stored]) -> None:
        writes = sum(variable.writes for variable in variables)
        if writes != self._writes:
            self._writes, self._inputs = writes, set()

    def add(self, values: Sequence[Any], variables: Sequence[Stored]) -> None:
        self._forget_if_changed(variables)
        self._inputs.add(_fingerprint(values))

    def has(self, values: Sequence[Any], variables: Sequence[Stored]) -> bool:
        if self._inputs:
            self._forget_if_changed(variables)
        return bool(self._inputs) and _fingerprint(values) in self._inputs
