"""Moves a run's values between the host and devices."""

from typing import Any

import numpy as np

from stillflow.runtime.devices.placement import Device


def transferred(value: Any, device: Device | None) -> Any:
    """`value` on that device or, with none, on the host. A call uploads NumPy's arrays by itself."""
    if value is None or type(value) is np.ndarray:
        return value
    from stillflow.runtime.devices import xla  # only compiled code gives other values, so JAX is loaded

    try:
        return np.asarray(value) if device is None else xla.on_device(value, xla.device(device))
    except RuntimeError as error:
        raise xla.as_op_error(error) from None
