"""What a test or a program may ask about the machine."""

import atexit
import functools
import os
import shutil
import tempfile
from typing import Any

from stillflow.base import protos
from stillflow.graph.graph import Graph
from stillflow.runtime.session import Session


def list_local_devices(session_config: Any = None) -> list[Any]:
    devices = Session(graph=Graph(), config=session_config).list_devices()
    return [
        protos.DeviceAttributes(name=x.name[x.name.index("/device:") :], device_type=x.device_type)
        for x in devices
    ]


def gpu_device_name() -> str:
    return next((device.name for device in list_local_devices() if device.device_type == "GPU"), "")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    return bool(gpu_device_name())


def is_built_with_rocm() -> bool:
    return False


@functools.cache
def get_temp_dir() -> str:
    """A folder that lasts as long as the process."""
    folder = tempfile.mkdtemp(dir=os.environ.get("TEST_TMPDIR"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
