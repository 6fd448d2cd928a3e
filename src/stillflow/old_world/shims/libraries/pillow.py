"""Pillow 6."""

from typing import Any

import numpy as np
from PIL import Image


def isImageType(t: Any) -> bool:
    return isinstance(t, Image.Image)


def getsize(self: Any, text: Any, *more: Any, **options: Any) -> tuple[int, int]:
    left, _, right, bottom = self.getbbox(text, *more, **options)
    return right - min(left, 0), bottom


def getoffset(self: Any, text: Any) -> tuple[int, int]:
    return self.getbbox(text)[:2]


def textsize(self: Any, text: Any, font: Any = None, spacing: int = 4) -> tuple[int, int]:
    font, lines = font or self.getfont(), text.split("\n" if isinstance(text, str) else b"\n")
    if len(lines) == 1:
        return getsize(font, text)
    line_height = getsize(font, "A")[1] + spacing
    return max(getsize(font, line)[0] for line in lines), len(lines) * line_height - spacing


def _ordered(xy: Any) -> list[float]:
    """Any two opposite corners made a box."""
    return np.sort(np.reshape(xy, (2, 2)), axis=0).ravel().tolist()


def rectangle(self: Any, xy: Any, *more: Any, **options: Any) -> None:
    self.rectangle(_ordered(xy), *more, **options)
