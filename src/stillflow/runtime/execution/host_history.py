"""Keeps a read-only run on the host for an input that was answered there.

The tiers differ in the last bits, and the same question must get the same answer.
"""

import zlib
from collections.abc import Sequence
from typing import Any

from stillflow.runtime.devices.transfers import transferred
from stillflow.runtime.state.variables import Stored

# In elements. Two inputs that agree on such a sample only cost a run on the host.
_SAMPLE = 4096


def _fingerprint(values: Sequence[Any]) -> int:
    digest = 0
    for given in values:
        if (value := transferred(given, None)) is not None and not value.dtype.hasobject:
            sample = value if value.size <= _SAMPLE else value.flat[:: value.size // _SAMPLE | 1]
            digest = zlib.crc32(sample.tobytes(), digest)
    return digest


class HostHistory:
    """The inputs that were answered since the variables last changed."""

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
