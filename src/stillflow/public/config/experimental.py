"""`tf.config.experimental`."""

from stillflow.api.device_config import (
    get_memory_growth,
    list_logical_devices,
    list_physical_devices,
    set_memory_growth,
    set_visible_devices,
)
from stillflow.api.device_config import list_physical_devices as get_visible_devices
