"""The constants and helpers of `cv2.cv`, which OpenCV 3 moved."""

from typing import Any

import cv2

BoxPoints = cv2.boxPoints
CV_FOURCC = FOURCC = cv2.VideoWriter.fourcc
CV_AA = cv2.LINE_AA


def __getattr__(name: str) -> Any:
    stem = name.removeprefix("CV_")
    for today in stem, f"COLOR_{stem}", stem.replace("LOAD_IMAGE", "IMREAD"):
        if stem != name and hasattr(cv2, today):
            return getattr(cv2, today)
    raise AttributeError(f"cv2.cv.{name} was last in OpenCV 2.4, and Stillflow has no shim for it.")
