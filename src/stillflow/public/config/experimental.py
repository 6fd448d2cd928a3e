"""`tf.config.experimental`."""

from stillflow.api.device_config import (
    VirtualDeviceConfiguration,
    get_memory_growth,
    get_virtual_device_configuration,
    list_logical_devices,
    list_physical_devices,
    set_memory_growth,
    set_virtual_device_configuration,
    set_visible_devices,
)
from stillflow.api.device_config import list_physical_devices as get_visible_devices
from stillflow.api.later import enable_op_determinism
