"""Brings NumPy examples and labels into the form that a model takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def to_categorical(y: Any, num_classes: int | None = None, dtype: Any = "float32") -> np.ndarray:
    classes = np.array(y, int)
    if classes.ndim > 1 and classes.shape[-1] == 1:
        classes = classes[..., 0]
    rows = np.zeros((*classes.shape, num_classes or classes.max() + 1), dtype)
    np.put_along_axis(rows, classes[..., None], 1, -1)
    return rows


def normalize(x: Any, axis: int = -1, order: Any = 2) -> np.ndarray:
    norms = np.linalg.norm(x, order, axis, keepdims=True)
    return x / np.where(norms == 0, 1, norms)


def pad_sequences(
    sequences: Sequence[Any],
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> np.ndarray:
    """Keras-Preprocessing's own uses names that NumPy 2 has dropped."""
    for name, side in (("Padding", padding), ("Truncating", truncating)):
        if side not in ("pre", "post"):
            raise ValueError(f'{name} type "{side}" not understood. Use "pre" or "post".')
    if not hasattr(sequences, "__len__") or not all(hasattr(row, "__len__") for row in sequences):
        raise ValueError("`sequences` must be a list of iterables, with one for each example.")
    length = max(map(len, sequences), default=0) if maxlen is None else maxlen
    step_shape = next((np.shape(row)[1:] for row in sequences if len(row)), ())
    padded = np.full((len(sequences), length, *step_shape), value, dtype)
    for target, row in zip(padded, sequences):
        if count := min(len(row), length):
            target[_end(count, padding == "pre")] = row[_end(count, truncating == "pre")]
    return padded


def _end(count: int, last: bool) -> slice:
    return slice(-count, None) if last else slice(count)
