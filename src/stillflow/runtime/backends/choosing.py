"""Which backend compiles for a device."""

from stillflow.runtime.backends.backend import GPU, PORTABLE, Backend
from stillflow.runtime.backends.cpu.backend import CPU, CPU_WITHOUT_KERNELS, PLAIN_CPU
from stillflow.runtime.devices.placement import Device
from stillflow.runtime.passes.pipeline import KERNELS
from stillflow.runtime.settings import Settings


def backend_for(device: Device, settings: Settings) -> Backend:
    cpu = CPU_WITHOUT_KERNELS if KERNELS in settings.disabled else CPU
    return {"CPU": cpu, "GPU": GPU}.get(device.device_type, PORTABLE)


def fallback_for(device: Device) -> Backend:
    """One that asks nothing of JAX but XLA's own ops."""
    return PLAIN_CPU if device.device_type == "CPU" else PORTABLE
