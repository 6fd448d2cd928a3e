"""The sets of vector registers that kernels are laid out for, and which one is in use."""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

from stillflow.native.processor import is_x86


class Tile(NamedTuple):
    """The part of a product's result that is held in registers."""

    rows: int
    vectors: int


class Registers(NamedTuple):
    name: str
    size: int
    """In bytes."""
    tiles: tuple[Tile, ...]
    """Each leaves registers free for a row of the panel and a broadcast element."""
    features: tuple[str, ...]
    """What the CPU must have, by LLVM's names."""
    withheld: tuple[str, ...] = ()
    """What the code does without even where the CPU has it, so that such a CPU can test it."""


AVX512 = Registers("avx512", 64, (Tile(6, 4), Tile(8, 3), Tile(10, 2), Tile(8, 2), Tile(10, 1)), ("avx512f",))
AVX2 = Registers("avx2", 32, (Tile(6, 2), Tile(4, 3), Tile(8, 1)), ("avx2", "fma"), withheld=("avx512f",))
_CHOSEN: list[Registers | None] = []


@functools.cache
def available() -> tuple[Registers, ...]:
    """Those that this CPU has, widest first."""
    if not is_x86():
        return ()
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    return tuple(each for each in (AVX512, AVX2) if all(map(features.get, each.features)))


def registers() -> Registers | None:
    """None on a CPU that the kernels are not tuned for."""
    return _CHOSEN[-1] if _CHOSEN else next(iter(available()), None)


@contextlib.contextmanager
def using(chosen: Registers | None) -> Iterator[None]:
    """For what any thread compiles meanwhile. LLVM splits vectors that are wider than the CPU's."""
    _CHOSEN.append(chosen)
    try:
        yield
    finally:
        _CHOSEN.pop()
