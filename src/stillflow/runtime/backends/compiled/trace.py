"""The state of one trace, and the context that kernels see in it."""

import contextlib
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np

from stillflow.base.errors import InvalidArgumentError, OpError
from stillflow.base.facts import Fact
from stillflow.graph.kernel import Array, NotCompilable, ScatterMode, is_concrete, with_rows
from stillflow.graph.operation import Operation


class Cell:
    """Notes its first change in the innermost loop or branch, which must then carry it out."""

    def __init__(self, trace: "Trace", birth: int) -> None:
        self._trace = trace
        self.birth = birth
        self.held: Array = None

    @property
    def value(self) -> Array:
        return self.held

    @value.setter
    def value(self, value: Array) -> None:
        if self._trace.changes:
            self._trace.changes[-1].setdefault(self, self.held)
        self.held = value


def earlier_like(before: Array, after: Array) -> Array:
    """A cell's earlier value in the shape of its later one."""
    if before is None:
        return jnp.zeros(after.shape, after.dtype)
    return jnp.asarray(with_rows(jnp, before, after.shape[0]) if after.shape else before)


class OpenLoop(NamedTuple):
    began: int
    most_trips: int | None
    inputs: frozenset[int]
    """The ids of the values that it takes from outside."""


class _RowUpdate(NamedTuple):
    result: Array
    before: Array
    rows: Array
    updates: Array
    mode: ScatterMode


class _InPlace:
    """An update that was traced with the checks known then, and is traced again if more follow."""

    def __init__(
        self, update: Callable[[Array], Sequence[Array]], before: Sequence[Array], ok: Array
    ) -> None:
        self._update = update
        self._ok = ok
        self.before = before
        self.first_results = self._results = update(ok)

    def results(self, ok: Array) -> Sequence[Array]:
        if ok is not self._ok:
            self._ok, self._results = ok, self._update(ok)
        return self._results


class Trace:
    def __init__(self, platform: str) -> None:
        self.platform = platform
        self.clock = itertools.count()
        self.changes: list[dict[Cell, Array]] = []
        self.loops: list[OpenLoop] = []
        self.ok = Cell(self, next(self.clock))
        self.ok.held = np.True_
        self.has_checks = False
        self.relied_on: set[int] = set()
        """The loops, by when they began, whose bounds have sized a buffer."""
        self.row_updates: dict[int, _RowUpdate] = {}
        self.in_place: dict[int, tuple[_InPlace, int]] = {}

    @contextlib.contextmanager
    def undoing_changes(self) -> Iterator[dict[Cell, Array]]:
        """For code traced inside a JAX control-flow function, whose values must not leak from it."""
        changed: dict[Cell, Array] = {}
        self.changes.append(changed)
        try:
            yield changed
        finally:
            self.changes.pop()
            for cell, before in changed.items():
                cell.held = before

    def unless_failed(self, before: Array, after: Array) -> Array:
        """`after` if every check held, else `before`: in a form that XLA can write in place."""
        whole, position = self.in_place.get(id(after), (None, 0))
        if whole is not None and whole.before[position] is before:
            return whole.results(self.ok.value)[position]
        chain, current = [], after
        while current is not before and id(current) in self.row_updates:
            chain.append(self.row_updates[id(current)])
            current = chain[-1].before
        if current is not before:
            return jnp.where(self.ok.value, after, before)
        for update in reversed(chain):
            current = _scatter_rows(current, update.rows, update.updates, update.mode, self.ok.value)
        return current


def _scatter_rows(array: Array, rows: Array, updates: Array, mode: ScatterMode, wanted: Array) -> Array:
    return getattr(jnp.asarray(array).at[jnp.where(wanted, rows, len(array))], mode)(updates, mode="drop")


class TracedKernel:
    traced = True
    xp: Any = jnp
    lax: ModuleType = jax.lax
    special: ModuleType = jax.scipy.special

    def __init__(self, trace: Trace, op: Operation, attrs: dict[str, Any]) -> None:
        self._trace = trace
        self.on_cpu_compiled = trace.platform == "cpu"
        self.op = op
        self.attrs = attrs

    def check(
        self,
        holds: Array,
        message: str | Callable[[], str],
        error: type[OpError] = InvalidArgumentError,
        fact: Fact | None = None,
    ) -> None:
        if (isinstance(holds, bool) or is_concrete(holds)) and np.all(holds):
            return
        self._trace.has_checks = True
        self._trace.ok.value = jnp.logical_and(self._trace.ok.value, jnp.all(holds))

    def scatter(self, array: Array, index: Any, updates: Array, mode: ScatterMode = "set") -> Array:
        return getattr(jnp.asarray(array).at[index], mode)(jnp.asarray(updates, array.dtype))

    def scatter_rows(
        self, array: Array, rows: Array, updates: Array, mode: ScatterMode, real: Array
    ) -> Array:
        rows = jnp.asarray(rows, np.int64 if len(array) >= 2**31 else np.int32)
        rows = rows if real is None else jnp.where(real, rows, len(array))
        updates = jnp.asarray(updates, array.dtype)
        result = _scatter_rows(array, rows, updates, mode, True)
        self._trace.row_updates[id(result)] = _RowUpdate(result, array, rows, updates, mode)
        return result

    def in_place(
        self, update: Callable[[Array], Sequence[Array]], before: Sequence[Array]
    ) -> Sequence[Array]:
        whole = _InPlace(update, before, self._trace.ok.value)
        self._trace.in_place.update((id(x), (whole, at)) for at, x in enumerate(whole.first_results))
        return whole.first_results

    def cell(self, value: Array = None, beside: Any = None) -> Cell:
        cell = Cell(self._trace, next(self._trace.clock) if beside is None else beside.birth)
        if value is not None:
            cell.value = value
        return cell

    def repeats(self, cell: Any) -> int:
        bounds = [loop.most_trips for loop in self._trace.loops if loop.began > cell.birth]
        self._trace.relied_on.update(loop.began for loop in self._trace.loops if loop.began > cell.birth)
        if None in bounds:
            raise NotCompilable("a gradient stores values in a loop whose length has no known bound")
        return math.prod(bounds)  # type: ignore[arg-type]

    def is_invariant(self, value: Array, cell: Any) -> bool:
        outermost = next((loop for loop in self._trace.loops if loop.began > cell.birth), None)
        in_branch = len(self._trace.changes) > len(self._trace.loops)
        return is_concrete(value) or (
            outermost is not None and not in_branch and id(value) in outermost.inputs
        )

    def resource(self, key: Hashable, create: Callable[[], Any]) -> NoReturn:
        raise NotCompilable("it uses a resource of the session")
