"""The initializers of `tf.contrib.layers`, whose scales differ slightly from those of `tf.initializers`."""

import math
from collections.abc import Callable
from typing import Any

from stillflow.api.random import random_uniform, truncated_normal
from stillflow.api.variables.initializers import fans
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.tensor import Tensor

# Makes up, roughly, for the variance that truncation takes from a normal distribution.
_TRUNCATION_ALLOWANCE = 1.3


def _check_floating(dtype: Any) -> None:
    if not dtypes.as_dtype(dtype).is_floating:
        raise TypeError(f"Cannot create initializer for non-floating point type: {dtype!r}")


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: Any = dtypes.float32,
) -> Callable[..., Tensor]:
    _check_floating(dtype)
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"Unknown mode {mode} [FAN_IN, FAN_OUT, FAN_AVG]")

    def _initializer(shape: Any, dtype: Any = dtype, partition_info: Any = None) -> Tensor:
        _check_floating(dtype)
        fan_in, fan_out = fans(TensorShape(shape).as_list())
        variance = factor / {"FAN_IN": fan_in, "FAN_OUT": fan_out, "FAN_AVG": (fan_in + fan_out) / 2}[mode]
        if uniform:
            limit = math.sqrt(3 * variance)
            return random_uniform(shape, -limit, limit, dtype, seed)
        return truncated_normal(shape, 0.0, math.sqrt(_TRUNCATION_ALLOWANCE * variance), dtype, seed)

    return _initializer


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: Any = dtypes.float32
) -> Callable[..., Tensor]:
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer
