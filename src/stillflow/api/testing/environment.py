"""What a test or a program may ask about the machine."""

import atexit
import functools
import os
import shutil
import tempfile
from typing import Any

from stillflow.base import protos
from stillflow.runtime.devices import gpus
from stillflow.runtime.devices.placement import Placement


def list_local_devices(session_config: Any = None) -> list[Any]:
    return [
        protos.DeviceAttributes(
            name=device.name,
            device_type=device.device_type,
            memory_limit=device.memory_limit_bytes,
            physical_device_desc=device.description,
        )
        for device in Placement(session_config or protos.ConfigProto(), task="").devices
    ]


def gpu_device_name() -> str:
    return next((device.name for device in list_local_devices() if device.device_type == "GPU"), "")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    capabilities = [str(getattr(gpu, "compute_capability", "")) for gpu in gpus.find()]
    least = list(min_cuda_compute_capability or ())
    return any([int(part) for part in each.split(".") if part.isdecimal()] >= least for each in capabilities)


def is_built_with_cuda() -> bool:
    return gpus.plugin() == "cuda"


def is_built_with_rocm() -> bool:
    return gpus.plugin() == "rocm"


def is_built_with_gpu_support() -> bool:
    return bool(gpus.plugin())


@functools.cache
def get_temp_dir() -> str:
    """A folder that lasts as long as the process."""
    folder = tempfile.mkdtemp(dir=os.environ.get("TEST_TMPDIR"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
