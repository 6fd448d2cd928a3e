"""OpenCV 3 and 4.1."""

import dis
import functools
import sys
from types import CodeType
from typing import Any

import cv2
import numpy as np


@functools.cache
def _unpacks_three(code: CodeType, call: int) -> bool:
    after = next((each for each in dis.get_instructions(code) if each.offset > call), None)
    return after is not None and (after.opname, after.arg) == ("UNPACK_SEQUENCE", 3)


def findContours(image: Any, *more: Any, **options: Any) -> tuple[Any, ...]:
    """OpenCV 3 gave the image first. Only a caller that unpacks three values can mean that."""
    contours, hierarchy = cv2.findContours(image, *more, **options)
    caller = sys._getframe(1)
    found = list(contours), hierarchy
    return (image, *found) if _unpacks_three(caller.f_code, caller.f_lasti) else found


def NMSBoxes(*arguments: Any, **options: Any) -> Any:
    """Until 4.5.4, a list of integers came as a column."""
    kept = cv2.dnn.NMSBoxes(*arguments, **options)
    return np.reshape(kept, (-1, 1)) if len(kept) else ()


def getUnconnectedOutLayers(self: Any) -> np.ndarray:
    return np.reshape(self.getUnconnectedOutLayers(), (-1, 1))
