"""What stacks and TensorArrays share."""

from typing import Any

import numpy as np


def behind(handle: Any) -> Any:
    """The object that a handle stands for. The ops from before resources carry it in a string tensor."""
    return handle[()] if isinstance(handle, np.ndarray) else handle
