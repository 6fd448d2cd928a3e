"""Checks that the devices a graph asks for exist."""

from collections.abc import Iterable
from typing import NamedTuple

from stillflow.base.device_spec import DeviceSpec
from stillflow.base.errors import InvalidArgumentError
from stillflow.graph.operation import Operation

_LOCAL_TASK = "/job:localhost/replica:0/task:0"


class Device(NamedTuple):
    name: str
    device_type: str


def local_devices(cpu_count: int) -> list[Device]:
    return [Device(f"{_LOCAL_TASK}/device:CPU:{index}", "CPU") for index in range(cpu_count)]


def check_devices(ops: Iterable[Operation], devices: list[Device]) -> None:
    available = [DeviceSpec.from_string(device.name) for device in devices]
    for name, op in {op.device: op for op in reversed(list(ops)) if op.device}.items():
        wanted = DeviceSpec.from_string(name)
        if not any(device.make_merged_spec(wanted) == device for device in available):
            raise InvalidArgumentError.of(
                f"Cannot assign a device for operation {op.name}: it was explicitly assigned to {name} but "
                f"available devices are [{', '.join(device.name for device in devices)}]. To run it here, use "
                "tf.ConfigProto(allow_soft_placement=True) or `stillflow run --soft-placement`; "
                "import_meta_graph(..., clear_devices=True) drops the devices of a saved graph.",
                op,
            )
