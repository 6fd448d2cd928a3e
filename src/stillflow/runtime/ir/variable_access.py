"""Lets a kernel that reads and assigns variables run as a pure function of their versions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stillflow.base import dtypes
from stillflow.base.arguments import as_results
from stillflow.base.errors import FailedPreconditionError, OpError
from stillflow.base.facts import Uninitialized
from stillflow.graph.kernel import Array, Guarantee, ScatterMode, is_concrete
from stillflow.graph.operation import Operation
from stillflow.runtime.state.variables import Stored


def uninitialized(variable: Operation) -> OpError:
    return FailedPreconditionError.of(
        f"Attempting to use uninitialized value {variable.name}", variable, fact=Uninitialized("variable")
    )


class _Access:
    """The `Variable` that kernels are handed."""

    __slots__ = ("_k", "_op", "_real_rows", "_type", "current", "name")

    def __init__(self, k: Any, stored: Stored, current: Array, real_rows: Array) -> None:
        self._k = k
        self._op = stored.op
        self._type = (dtypes.uint64 if stored.is_stream else stored.op.attrs["dtype"]).numpy
        self._real_rows = real_rows
        self.name = stored.op.name
        self.current = current

    @property
    def initialized(self) -> bool:
        return self.current is not None

    @property
    def value(self) -> Array:
        if self.current is None:
            raise uninitialized(self._op)
        return self.current

    def assign(self, value: Array) -> None:
        if self._k.traced and Guarantee.MASKED in self._k.guarantees:
            value = self._k.xp.where(self._k.may_write, value, self.current)
        if self._k.traced and not is_concrete(value):
            self.current = value.astype(self._type)
            return
        value = np.asarray(value, self._type)
        # A feed or a mapped file may change under us. Both arrive as views.
        self.current = value if value.flags.owndata else value.copy()

    def scatter(self, rows: Array, updates: Array, mode: ScatterMode = "set") -> None:
        if self._k.traced:
            self.current = self._k.scatter_rows(self.value, rows, updates, mode, self._real_rows)
            return
        if self._real_rows is not None and not self._real_rows.all():
            rows, updates = rows[self._real_rows], updates[self._real_rows]
        self.current = self._k.scatter(self.value, rows, updates, mode)


@dataclass(frozen=True)
class VariableKernel:
    """Takes versions in place of variables, and gives the new versions after the kernel's own results."""

    kernel: Callable[..., Any]
    variables: Sequence[tuple[int, Stored]]
    writes: bool
    takes_row_mask: bool = False
    """Whether a last input tells which rows of a scatter are real and which are padding."""

    def __call__(self, k: Any, *inputs: Array) -> list[Array]:
        arguments = list(inputs)
        real_rows = arguments.pop() if self.takes_row_mask else None
        accesses = [_Access(k, stored, inputs[position], real_rows) for position, stored in self.variables]
        for (position, stored), access in zip(self.variables, accesses):
            arguments[position] = access
            if stored.is_stream:
                arguments.insert(0, arguments.pop())
        results = as_results(self.kernel(k, *arguments))
        return results + [access.current for access in accesses] if self.writes else results
