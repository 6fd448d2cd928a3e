"""The layers of Inception's three versions, as data. Irregular names are as the checkpoints have them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple


class Step(NamedTuple):
    """A convolution, or a pool if it has no depth. The name tells which pool, and normally the window."""

    name: str
    depth: int | None = None
    stride: int = 1
    padding: str = "SAME"
    stddev: float | None = None
    """Of the initial weights, where they do not follow the arg scope."""
    size: int | None = None

    @property
    def window(self) -> list[int]:
        return [self.size] * 2 if self.size else [int(side) for side in re.findall(r"\d+", self.name)[-2:]]


class Separable(Step):
    """A depthwise convolution and a pointwise one."""


class Mixed(NamedTuple):
    """Joins the results of branches. A tuple within a branch is steps side by side, joined likewise."""

    name: str
    branches: list[list[Any]]


def _chain(windows: str, depths: Sequence[int], first_stddev: float | None = None) -> list[Step]:
    """Convolutions in a row, lettered from `a`."""
    steps = [
        Step(f"Conv2d_0{letter}_{window}", depth)
        for letter, window, depth in zip("abcde", windows.split(), depths)
    ]
    return [steps[0]._replace(stddev=first_stddev), *steps[1:]]


def _pooled(kind: str, depth: int, stddev: float | None = None) -> list[Step]:
    return [Step(f"{kind}Pool_0a_3x3"), Step("Conv2d_0b_1x1", depth, stddev=stddev)]


def _renamed(block: Mixed, branch: int, *names: str) -> Mixed:
    block.branches[branch] = [step._replace(name=name) for step, name in zip(block.branches[branch], names)]
    return block


def _v1(name: str, *depths: int) -> Mixed:
    branches = _chain("1x1", depths), _chain("1x1 3x3", depths[1:]), _chain("1x1 3x3", depths[3:])
    return Mixed(f"Mixed_{name}", [*branches, _pooled("Max", depths[5])])


def _v2(name: str, *depths: int, pool: str = "Avg") -> Mixed:
    deep = _chain("1x1 3x3 3x3", [depths[3], depths[4], depths[4]], 0.09)
    branches = _chain("1x1", depths), _chain("1x1 3x3", depths[1:], 0.09), deep, _pooled(pool, depths[5], 0.1)
    return Mixed(f"Mixed_{name}", list(branches))


def _reduction(name: str, padding: str, *branches: tuple[list[Step], int], last: str = "3x3") -> Mixed:
    """Each branch ends in a convolution of the given depth, which halves the image."""
    halved = [[*steps, Step(f"Conv2d_1a_{last}", depth, 2, padding, size=3)] for steps, depth in branches]
    return Mixed(f"Mixed_{name}", [*halved, [Step("MaxPool_1a_3x3", None, 2, padding)]])


def _v2_reduction(name: str, first: int, narrow: int, second: int) -> Mixed:
    branches = (_chain("1x1", [128], 0.09), first), (_chain("1x1 3x3", [narrow, second], 0.09), second)
    return _reduction(name, "SAME", *branches)


def _v3_fine(name: str, pooled: int) -> Mixed:
    branches = _chain("1x1", [64]), _chain("1x1 5x5", [48, 64]), _chain("1x1 3x3 3x3", [64, 96, 96])
    return Mixed(f"Mixed_{name}", [*branches, _pooled("Avg", pooled)])


def _v3_factored(name: str, inner: int) -> Mixed:
    once, twice = (
        _chain("1x1 1x7 7x1", [inner, inner, 192]),
        _chain("1x1 7x1 1x7 7x1 1x7", [inner] * 4 + [192]),
    )
    return Mixed(f"Mixed_{name}", [_chain("1x1", [192]), once, twice, _pooled("Avg", 192)])


def _v3_wide(name: str, letters: str) -> Mixed:
    def fork(across: str, down: str) -> tuple[Step, Step]:
        return Step(f"Conv2d_0{across}_1x3", 384), Step(f"Conv2d_0{down}_3x1", 384)

    forked = [*_chain("1x1", [384]), fork(*letters)], [*_chain("1x1 3x3", [448, 384]), fork("c", "d")]
    return Mixed(f"Mixed_{name}", [_chain("1x1", [320]), *forked, _pooled("Avg", 192)])


def _stem(stddev: float | None) -> list[Step]:
    convolutions = Step("Conv2d_2b_1x1", 64, stddev=stddev), Step("Conv2d_2c_3x3", 192)
    return [Step("MaxPool_2a_3x3", stride=2), *convolutions, Step("MaxPool_3a_3x3", stride=2)]


V1 = [
    Step("Conv2d_1a_7x7", 64, 2),
    *_stem(None),
    _v1("3b", 64, 96, 128, 16, 32, 32),
    _v1("3c", 128, 128, 192, 32, 96, 64),
    Step("MaxPool_4a_3x3", stride=2),
    _v1("4b", 192, 96, 208, 16, 48, 64),
    _v1("4c", 160, 112, 224, 24, 64, 64),
    _v1("4d", 128, 128, 256, 24, 64, 64),
    _v1("4e", 112, 144, 288, 32, 64, 64),
    _v1("4f", 256, 160, 320, 32, 128, 128),
    Step("MaxPool_5a_2x2", stride=2),
    _renamed(_v1("5b", 256, 160, 320, 32, 128, 128), 2, "Conv2d_0a_1x1", "Conv2d_0a_3x3"),
    _v1("5c", 384, 192, 384, 48, 128, 128),
]


V2 = [
    Separable("Conv2d_1a_7x7", 64, 2, stddev=1.0),
    *_stem(0.1),
    _v2("3b", 64, 64, 64, 64, 96, 32),
    _v2("3c", 64, 64, 96, 64, 96, 64),
    _v2_reduction("4a", 160, 64, 96),
    _v2("4b", 224, 64, 96, 96, 128, 128),
    _v2("4c", 192, 96, 128, 96, 128, 128),
    _v2("4d", 160, 128, 160, 128, 160, 96),
    _v2("4e", 96, 128, 192, 160, 192, 96),
    _v2_reduction("5a", 192, 192, 256),
    _v2("5b", 352, 192, 320, 160, 224, 128),
    _v2("5c", 352, 192, 320, 192, 224, 128, pool="Max"),
]

V3 = [
    Step("Conv2d_1a_3x3", 32, 2, "VALID"),
    Step("Conv2d_2a_3x3", 32, 1, "VALID"),
    Step("Conv2d_2b_3x3", 64),
    Step("MaxPool_3a_3x3", None, 2, "VALID"),
    Step("Conv2d_3b_1x1", 80, 1, "VALID"),
    Step("Conv2d_4a_3x3", 192, 1, "VALID"),
    Step("MaxPool_5a_3x3", None, 2, "VALID"),
    _v3_fine("5b", 32),
    _renamed(_v3_fine("5c", 64), 1, "Conv2d_0b_1x1", "Conv_1_0c_5x5"),
    _v3_fine("5d", 64),
    _reduction("6a", "VALID", ([], 384), (_chain("1x1 3x3", [64, 96]), 96), last="1x1"),
    _v3_factored("6b", 128),
    _v3_factored("6c", 160),
    _v3_factored("6d", 160),
    _v3_factored("6e", 192),
    _reduction("7a", "VALID", (_chain("1x1", [192]), 320), (_chain("1x1 1x7 7x1", [192] * 3), 192)),
    _v3_wide("7b", "bb"),
    _v3_wide("7c", "bc"),
]
