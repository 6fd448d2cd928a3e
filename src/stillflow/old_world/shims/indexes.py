"""Until NumPy 1.12 an array of one integer could be a size or an index. Early MNIST loaders rely on it."""

import os
import sys
from types import FrameType
from typing import Any

import numpy as np

from stillflow.old_world.ownership import is_old_code
from stillflow.old_world.shims.slots import set_member

_OLD_WORLD = os.path.dirname(os.path.dirname(__file__)) + os.sep
_plain = np.ndarray.__index__


def _passes_it_on(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__")).partition(".")[0]
    return module in sys.stdlib_module_names or frame.f_code.co_filename.startswith(_OLD_WORLD)


def _is_for_old_code(frame: FrameType) -> bool:
    # These try an index before a buffer, and would make that many zeros in place of the array's bytes.
    if not {"bytes", "bytearray"}.isdisjoint(frame.f_code.co_names):
        return False
    while _passes_it_on(frame) and frame.f_back:
        frame = frame.f_back
    return is_old_code(frame.f_globals)


def _as_index(self: Any) -> int:
    if self.ndim and self.size == 1 and self.dtype.kind in "iu" and _is_for_old_code(sys._getframe(1)):
        return self.item()
    return _plain(self)


def restore_indexes() -> None:
    set_member(np.ndarray, "__index__", _as_index)
