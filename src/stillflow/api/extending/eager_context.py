"""What `eager.context` answers in a program that builds graphs."""

import contextlib
from typing import Any

from stillflow.api import modes
from stillflow.api.absent.advice import EAGER
from stillflow.api.testing.environment import list_local_devices


class Context:
    scope_name = device_name = ""

    def executing_eagerly(self) -> bool:
        return False

    def num_gpus(self) -> int:
        return num_gpus()


_CONTEXT = Context()
eager_mode = modes.Refusal("Running ops without a graph and a Session", EAGER)


def context() -> Context:
    return _CONTEXT


def num_gpus() -> int:
    return sum(device.device_type == "GPU" for device in list_local_devices())


def graph_mode() -> contextlib.AbstractContextManager[Any]:
    return contextlib.nullcontext()
