"""The checksum that records, tables and checkpoints carry."""

from typing import Any

import google_crc32c
import numpy as np

_MASK_DELTA = 0xA282EAD8


def masked_crc32c(data: Any) -> int:
    """The CRC32C of a contiguous buffer, rotated and offset as TensorFlow stores it."""
    # The library takes bytes and arrays, but no bytearray or memoryview.
    crc = google_crc32c.value(data if isinstance(data, bytes) else np.frombuffer(data, np.uint8))
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF
