"""The numbers that describe one contraction to the kernel, and the CPU's vector registers."""

import enum
import functools
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stillflow.native.processor import is_x86

MOST_AXES = 4
MOST_ROWS = 768
"""In one task, whose offsets are kept on the stack."""
MOST_DEPTH = 256
"""In one packed panel of the right operand."""


class Axis(NamedTuple):
    """A size, and how many elements one step along it moves in each operand and in the result."""

    size: int
    left: int = 0
    right: int = 0
    result: int = 0


class Field(enum.IntEnum):
    """Positions in the vector that the kernel is given. A group of axes is stored innermost first."""

    TASKS = 0
    SHARED = 1
    """Whether the work is worth waking other threads for."""
    TILE = 2
    ROWS = 3
    ROWS_PER_TASK = 4
    ROW_CHUNKS = 5
    COLUMNS = 6
    COLUMN_STRIDE = 7
    PANELS = 8
    DEPTH = 9
    DEPTH_PER_PANEL = 10
    LEFT_START = 11
    FETCHED_PER_TILE = 12
    """How many rows of the next panel to ask memory for while each tile is multiplied."""
    NEXT_PANEL = 13
    """How many columns further on a thread's next task probably starts."""
    IS_PACKED = 14
    """Whether the right operand is already laid out as panels."""
    HAS_EPILOGUE = 15
    """Whether any of the next six holds. They are the parts of an `Epilogue`."""
    SCALE = 16
    SHIFT = 17
    ADDEND = 18
    FLOOR = 19
    CEILING = 20
    GATE = 21
    BATCH_AXES = 22
    ROW_AXES = BATCH_AXES + 4 * MOST_AXES
    DEPTH_AXES = ROW_AXES + 4 * MOST_AXES


class MomentField(enum.IntEnum):
    """The same for the kernel that sums columns. Every description begins with TASKS and SHARED."""

    ROWS = 2
    ROWS_PER_TASK = 3
    COLUMNS = 4
    HAS_PRODUCTS = 5


class TapField(enum.IntEnum):
    """The same for the kernels that pool, and that give a depthwise filter's gradient."""

    POSITIONS = 2
    POSITIONS_PER_TASK = 3
    TAPS = 4
    CHANNELS = 5
    POSITION_AXES = 6
    TAP_AXES = POSITION_AXES + 4 * MOST_AXES


class SquareField(enum.IntEnum):
    """The same for the kernel that transforms squares. DOWN and ACROSS are the axes within one."""

    TRANSFORM = 2
    SQUARES = 3
    SQUARES_PER_TASK = 4
    CHANNELS = 5
    DOWN = 6
    ACROSS = 10
    AXES = 14


class RowField(enum.IntEnum):
    """The same for the kernel that picks rows."""

    ROWS = 2
    ROWS_PER_TASK = 3
    WIDTH = 4


class UpdateField(enum.IntEnum):
    """The same for the kernels that apply a recipe."""

    ELEMENTS = 2
    ELEMENTS_PER_TASK = 3


Tree: TypeAlias = tuple[Any, ...]
"""An operation in LLVM's words and its operands, or ("input", position), or ("number", value)."""


class Recipe(NamedTuple):
    """An elementwise kernel. Its results replace its first inputs."""

    is_array: tuple[bool, ...]
    """For each input. The others are scalars."""
    results: tuple[Tree, ...]


_FILTER = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
_OUTPUT = np.array([[1, 1, 1, 0], [0, 1, -1, -1]])
TRANSFORMS = {
    "input": np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]),
    "filter": _FILTER,
    "reversed filter": _FILTER[:, ::-1],
    "filter gradient": _FILTER.T,
    "output": _OUTPUT,
    "output gradient": _OUTPUT.T,
}
"""Each is applied along both sides of a square."""


class Tile(NamedTuple):
    """The part of the result that is held in registers."""

    rows: int
    vectors: int


class Registers(NamedTuple):
    size: int
    """In bytes."""
    tiles: tuple[Tile, ...]


@functools.cache
def registers() -> Registers | None:
    """None on a CPU that the kernel is not tuned for."""
    if not is_x86():
        return None
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    if features.get("avx512f"):
        return Registers(64, (Tile(6, 4), Tile(8, 3), Tile(10, 2), Tile(8, 2), Tile(10, 1)))
    if features.get("avx2") and features.get("fma"):
        return Registers(32, (Tile(6, 2), Tile(4, 3), Tile(8, 1)))
    return None
