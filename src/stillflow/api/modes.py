"""Which TensorFlow this is: its version, and the switches for version 2's behaviour."""

import datetime
from typing import Any, NoReturn

from stillflow.api.absent.advice import EAGER, VERSION_2
from stillflow.base.tensor_shape import disable_v2_tensorshape

GIT_VERSION = "v1.15.5-stillflow"
COMPILER_VERSION = "none"
CXX11_ABI_FLAG = MONOLITHIC_BUILD = 0

_COMPATIBILITY_HORIZON = datetime.date(2019, 8, 21)


def forward_compatible(year: int, month: int, day: int) -> bool:
    return datetime.date(year, month, day) < _COMPATIBILITY_HORIZON


def is_on() -> bool:
    """Answers `executing_eagerly` and its kin."""
    return False


def in_graph_mode() -> bool:
    return True


in_eager_mode = is_on


def turn_off() -> None:
    """Serves `disable_tensor_equality` and its kin: what they ask for always holds."""


_turned_off = False


def disable_eager_execution() -> None:
    global _turned_off
    _turned_off = True


def disable_v2_behavior() -> None:
    disable_eager_execution()
    disable_v2_tensorshape()


def version_2_was_turned_off() -> bool:
    """A program that does so was written with TensorFlow 2 in mind."""
    return _turned_off


_needs_version_2 = False


def note_need_of_version_2() -> None:
    global _needs_version_2
    _needs_version_2 = True


def needs_version_2() -> bool:
    """Whether the program has done something at which 1.15 would have stopped it."""
    return _needs_version_2


class Refusal:
    """Stands for a function that turns on what Stillflow does not have."""

    def __init__(self, feature: str, advice: str = VERSION_2) -> None:
        self._feature = feature
        self.advice = advice

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(f"{self._feature} is not supported by Stillflow. {self.advice}")


enable_eager_execution = Refusal("Running ops without a graph and a Session", EAGER)
enable_v2_behavior = Refusal("TensorFlow 2 behaviour")
enable_control_flow_v2 = Refusal("TensorFlow 2's control flow")
enable_tensor_equality = Refusal("Comparing tensors by value with ==")
