"""Initializers: objects that, called with a shape, give a variable's first value."""

import inspect
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from stillflow.api.array.creation import ones, zeros
from stillflow.api.array.diagonals import eye
from stillflow.api.random import (
    random_normal,
    random_uniform,
    stateless_normal,
    stateless_truncated_normal,
    stateless_uniform,
    truncated_normal,
)
from stillflow.base import dtypes
from stillflow.base.dtypes import DType
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.convert import constant
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor

# The standard deviation of a unit normal that is cut off at -2 and 2.
_TRUNCATED_STDDEV = math.sqrt(1 - 4 * math.exp(-2) / (math.sqrt(2 * math.pi) * math.erf(math.sqrt(2))))


def _float_type(dtype: Any) -> DType:
    dtype = dtypes.as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"Expected floating point type, got {dtype}.")
    return dtype


def _full_shape(shape: Any, partition_info: Any) -> list[int]:
    return TensorShape(shape if partition_info is None else partition_info.full_shape).as_list()


def fans(shape: list[int]) -> tuple[int, int]:
    """The numbers of inputs to each output of a layer with this kernel, and of outputs from each input."""
    shape = [int(size) for size in shape]
    if len(shape) < 2:
        return math.prod(shape), math.prod(shape)
    *window, inputs, outputs = shape
    return inputs * math.prod(window), outputs * math.prod(window)


class Initializer:
    """The base for users' own initializers."""

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


class _Standard(Initializer):
    """Keeps each argument of its constructor in an attribute of the same name."""

    dtype: DType
    _uniform: Callable[..., Tensor] = staticmethod(random_uniform)
    _normal: Callable[..., Tensor] = staticmethod(random_normal)
    _truncated_normal: Callable[..., Tensor] = staticmethod(truncated_normal)

    def _draw_statelessly(self, seed: list[int]) -> None:
        """Has every run give the same values."""
        self.seed: Any = seed
        self._uniform, self._normal = stateless_uniform, stateless_normal
        self._truncated_normal = stateless_truncated_normal

    def _type(self, dtype: Any) -> DType:
        return self.dtype if dtype is None else dtypes.as_dtype(dtype)

    def get_config(self) -> dict[str, Any]:
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names if hasattr(self, name)} | {
            "dtype": self.dtype.name
        }


class Zeros(_Standard, Initializer):
    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return zeros(shape, self._type(dtype))


class Ones(_Standard, Initializer):
    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return ones(shape, self._type(dtype))


class Constant(_Standard, Initializer):
    def __init__(self, value: Any = 0, dtype: Any = dtypes.float32, verify_shape: bool = False) -> None:
        if not (np.isscalar(value) or isinstance(value, (list, tuple, np.ndarray))):
            raise TypeError(
                f"Invalid type for initial value: {type(value)} (expected Python scalar, list or tuple of "
                "values, or numpy.ndarray). Pass a tensor itself as the initializer."
            )
        self.value = value
        self.dtype = dtypes.as_dtype(dtype)
        self._verify_shape = verify_shape

    def __call__(
        self, shape: Any, dtype: Any = None, partition_info: Any = None, verify_shape: bool | None = None
    ) -> Tensor:
        verify_shape = self._verify_shape if verify_shape is None else verify_shape
        return constant(self.value, self._type(dtype), shape, verify_shape=verify_shape)


class RandomUniform(_Standard, Initializer):
    def __init__(
        self, minval: Any = 0, maxval: Any = None, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        self.minval = minval
        self.maxval = maxval
        self.seed = seed
        self.dtype = dtypes.as_dtype(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return self._uniform(
            shape, minval=self.minval, maxval=self.maxval, dtype=self._type(dtype), seed=self.seed
        )


class _Normal(_Standard):
    def __init__(
        self, mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        self.mean = mean
        self.stddev = stddev
        self.seed = seed
        self.dtype = _float_type(dtype)


class RandomNormal(_Normal, Initializer):
    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return self._normal(
            shape, mean=self.mean, stddev=self.stddev, dtype=self._type(dtype), seed=self.seed
        )


class TruncatedNormal(_Normal, Initializer):
    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return self._truncated_normal(
            shape, mean=self.mean, stddev=self.stddev, dtype=self._type(dtype), seed=self.seed
        )


class UniformUnitScaling(_Standard, Initializer):
    def __init__(self, factor: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        self.factor = factor
        self.seed = seed
        self.dtype = _float_type(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        inputs = math.prod(_full_shape(shape, partition_info)[:-1])
        limit = math.sqrt(3 / max(inputs, 1)) * self.factor
        return self._uniform(shape, minval=-limit, maxval=limit, dtype=self._type(dtype), seed=self.seed)


class VarianceScaling(_Standard, Initializer):
    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        if scale <= 0:
            raise ValueError("`scale` must be positive float.")
        if mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"Invalid `mode` argument: {mode!r}. Use 'fan_in', 'fan_out' or 'fan_avg'.")
        if distribution.lower() not in ("normal", "truncated_normal", "untruncated_normal", "uniform"):
            raise ValueError(f"Invalid `distribution` argument: {distribution!r}")
        self.scale = scale
        self.mode = mode
        self.distribution = distribution.lower()
        self.seed = seed
        self.dtype = _float_type(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        fan_in, fan_out = fans(_full_shape(shape, partition_info))
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        variance, dtype = self.scale / max(fan, 1), self._type(dtype)
        if self.distribution == "uniform":
            limit = math.sqrt(3 * variance)
            return self._uniform(shape, minval=-limit, maxval=limit, dtype=dtype, seed=self.seed)
        if self.distribution == "untruncated_normal":
            return self._normal(shape, mean=0.0, stddev=math.sqrt(variance), dtype=dtype, seed=self.seed)
        return self._truncated_normal(
            shape, mean=0.0, stddev=math.sqrt(variance) / _TRUNCATED_STDDEV, dtype=dtype, seed=self.seed
        )


class GlorotUniform(VarianceScaling):
    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


def he_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "truncated_normal", seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "uniform", seed)


class Orthogonal(_Standard, Initializer):
    def __init__(self, gain: Any = 1.0, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        self.gain = gain
        self.seed = seed
        self.dtype = _float_type(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        sizes = TensorShape(shape).as_list()
        if len(sizes) < 2:
            raise ValueError(f"The tensor to initialize must be at least two-dimensional, not {sizes}")
        rows, columns = math.prod(sizes[:-1]), sizes[-1]
        tall_shape = [max(rows, columns), min(rows, columns)]
        q, r = raw.Qr(self._normal(tall_shape, dtype=self._type(dtype), seed=self.seed))
        # The signs that QR chooses would bias the distribution.
        q *= raw.Sign(raw.DiagPart(r))
        if rows < columns:
            q = raw.Transpose(q, [1, 0], name="matrix_transpose/transpose")
        return self.gain * raw.Reshape(q, sizes)


class Identity(_Standard, Initializer):
    def __init__(self, gain: Any = 1.0, dtype: Any = dtypes.float32) -> None:
        self.gain = gain
        self.dtype = _float_type(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        sizes = _full_shape(shape, partition_info)
        if len(sizes) != 2:
            raise ValueError(f"Identity matrix initializer can only be used for 2D matrices, not {sizes}.")
        matrix = eye(sizes[0], sizes[1], dtype=self._type(dtype))
        if partition_info is not None:
            matrix = raw.Slice(matrix, partition_info.var_offset, shape)
        return self.gain * matrix
