"""`tf.keras.constraints`: projections that an optimizer applies to a weight after each step."""

from typing import Any

import numpy as np

from stillflow.api.array.gather import gather_nd
from stillflow.api.math.casts import cast
from stillflow.api.math.clipping import clip_by_value
from stillflow.api.math.elementwise import sqrt, square
from stillflow.api.math.reductions import reduce_sum
from stillflow.frameworks.layers.serialization import Catalog, Configured, serialize_keras_object
from stillflow.frameworks.layers.settings import epsilon
from stillflow.graph.tensor import Tensor


def _norms(w: Any, axis: Any) -> Tensor:
    return sqrt(reduce_sum(square(w), axis, keepdims=True))


class Constraint(Configured):
    def __call__(self, w: Any) -> Any:
        return w


class NonNeg(Constraint):
    def __call__(self, w: Any) -> Tensor:
        return w * cast(w >= 0, w.dtype.base_dtype)


class UnitNorm(Constraint):
    def __init__(self, axis: Any = 0) -> None:
        self.axis = axis

    def __call__(self, w: Any) -> Tensor:
        return w / (_norms(w, self.axis) + epsilon())


class MaxNorm(Constraint):
    def __init__(self, max_value: float = 2, axis: Any = 0) -> None:
        self.max_value = max_value
        self.axis = axis

    def __call__(self, w: Any) -> Tensor:
        return MinMaxNorm(0.0, self.max_value, 1.0, self.axis)(w)


class MinMaxNorm(Constraint):
    def __init__(
        self, min_value: float = 0.0, max_value: float = 1.0, rate: float = 1.0, axis: Any = 0
    ) -> None:
        self.min_value = min_value
        self.max_value = max_value
        self.rate = rate
        self.axis = axis

    def __call__(self, w: Any) -> Tensor:
        norms = _norms(w, self.axis)
        allowed = clip_by_value(norms, self.min_value, self.max_value)
        return w * ((self.rate * allowed + (1 - self.rate) * norms) / (norms + epsilon()))


class RadialConstraint(Constraint):
    """Fills each square ring of a convolution's window with one element of its diagonal."""

    def __call__(self, w: Any) -> Tensor:
        if w.shape.ndims != 4:
            raise ValueError(f"The weight tensor must be of rank 4, but is of shape: {w.shape}")
        size = int(w.shape[0])
        distance = np.abs(2 * np.arange(size) - (size - 1)) // 2
        ring = np.maximum.outer(distance, distance)
        source = size // 2 - 1 + ring + (ring > 0) * (1 - size % 2)
        return gather_nd(w, np.stack([source, source], -1))


_CATALOG = Catalog(
    "constraint",
    *(NonNeg, UnitNorm, MaxNorm, MinMaxNorm, RadialConstraint),
    non_neg=NonNeg,
    nonneg=NonNeg,
    unit_norm=UnitNorm,
    unitnorm=UnitNorm,
    max_norm=MaxNorm,
    maxnorm=MaxNorm,
    min_max_norm=MinMaxNorm,
    radial_constraint=RadialConstraint,
)
get, deserialize = _CATALOG.get, _CATALOG.deserialize


def serialize(constraint: Any) -> Any:
    return serialize_keras_object(constraint)
