"""What a kernel is handed: its context, its variables, and the ways that it can fail.

A kernel is `kernel(k, *inputs)`. It runs on NumPy arrays on the host tier and is traced with JAX
arrays for the compiled tier, where any input may also be a NumPy array. It never changes an input.
"""

from collections.abc import Callable, Hashable
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

from stillflow.base.errors import InvalidArgumentError, OpError

if TYPE_CHECKING:
    from stillflow.graph.operation import Operation

Array: TypeAlias = Any
"""A NumPy array or a traced JAX array."""

ScatterMode: TypeAlias = Literal["set", "add", "subtract", "multiply", "divide", "min", "max"]
T = TypeVar("T")


class NotCompilable(Exception):
    """Raised while tracing to have this op run on the host tier instead."""


class Cell(Protocol):
    """A traced array that may be replaced, even from inside a compiled loop or branch.

    It holds None, which stands for zeros, until a first value gives it a shape.
    """

    value: Any


class Kernel(Protocol):
    op: "Operation"
    attrs: dict[str, Any]
    traced: bool
    xp: Any
    """`numpy` or `jax.numpy`."""

    @property
    def special(self) -> ModuleType:
        """`scipy.special` or `jax.scipy.special`."""

    @property
    def lax(self) -> ModuleType:
        """`jax.lax`, for a lowering that only applies when `traced`."""

    def check(
        self, holds: Array, message: str | Callable[[], str], error: type[OpError] = InvalidArgumentError
    ) -> None:
        """Fails the run unless every element of `holds` is true.

        Compiled code carries on, and the step is then replayed on the host, so a callable `message`
        only ever sees NumPy values.
        """

    def scatter(self, array: Array, index: Any, updates: Array, mode: ScatterMode = "set") -> Array:
        """A copy of `array` with `updates` combined into `array[index]`. Repeated indices accumulate."""

    def cell(self, value: Array = None, beside: Cell | None = None) -> Cell:
        """When `traced`: a new cell that lives in the current loop body, or as long as `beside`."""

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        """Host ops only: the session's object under `key`, created on first use."""

    def repeats(self, cell: Cell) -> int:
        """When `traced`: the most times that this node can run during the life of `cell`."""


class Variable(Protocol):
    """A variable, as a kernel that reads or writes it sees it."""

    name: str

    @property
    def initialized(self) -> bool: ...

    @property
    def value(self) -> Array:
        """Raises FailedPreconditionError if there is none yet."""

    def assign(self, value: Array) -> None: ...

    def scatter(self, rows: Array, updates: Array, mode: ScatterMode = "set") -> None:
        """Updates `value[rows]`, in place when compiled. `rows` is a vector of checked indices."""


class Portable:
    """A mutable object behind a handle, such as a TensorArray, that compiled code can take and give.

    Every other handle keeps the ops that touch it on the host.
    """

    shape = ()

    def pack(self) -> tuple[Hashable, list[Array]]:
        """The state as a description, which compiled code is specialized on, and arrays."""
        raise NotImplementedError

    @classmethod
    def unpack(cls, k: Kernel, description: Any, arrays: list[Array]) -> "Portable":
        """An object for the tier of `k` with the state that `pack` gave."""
        raise NotImplementedError

    def related(self) -> dict[str, "Portable"]:
        """The live mapping of other objects that this one owns, which travel with it."""
        return {}


def is_concrete(value: Array) -> bool:
    """Whether `value` is known now, as opposed to traced."""
    return isinstance(value, (np.ndarray, np.generic))


def check_indices(k: Kernel, indices: Array, limit: int, what: str = "indices") -> None:
    """Fails the run unless each index is in [0, limit): XLA would clamp it and NumPy wrap it."""
    valid = (indices >= 0) & (indices < limit)

    def message() -> str:
        position = np.unravel_index(np.argmin(valid), np.shape(indices))
        where = f"[{','.join(map(str, position))}]" if position else ""
        return f"{what}{where} = {indices[position]} is not in [0, {limit})"

    k.check(valid, message)
