"""`tf.pad`."""

from typing import Any

import numpy as np

from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: str | None = None, constant_values: Any = 0
) -> Tensor:
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return raw.MirrorPad(tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"Unknown padding mode: {mode}. It must be CONSTANT, REFLECT or SYMMETRIC.")
    if np.isscalar(constant_values) and constant_values == 0:
        return raw.Pad(tensor, paddings, name=name)
    return raw.PadV2(tensor, paddings, constant_values, name=name)
