"""The standard normal and Laplace distributions' cumulative functions, accurate in the tails."""

import math
from typing import Any

import numpy as np

from stillflow.base import dtypes
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


def _floats(x: Any) -> Tensor:
    tensor = convert_to_tensor(x, name="x")
    if tensor.dtype.base_dtype not in (dtypes.float16, dtypes.float32, dtypes.float64):
        raise TypeError(f"Expected floats, not {tensor.dtype.name}.")
    return tensor


def ndtr(x: Any, name: str = "ndtr") -> Tensor:
    with name_scope(name, values=[x]):
        return 0.5 * raw.Erfc(_floats(x) * -math.sqrt(0.5))


def _log_density(z: Tensor) -> Tensor:
    return -0.5 * raw.Square(z) - HALF_LOG_TWO_PI


def log_ndtr(x: Any, series_order: int = 3, name: str = "log_ndtr") -> Tensor:
    """Far to the left the cdf underflows, and its asymptotic series takes over."""
    with name_scope(name, values=[x]):
        z = _floats(x)
        edge = -20 if z.dtype.size > 4 else -10
        far, near, high = raw.Minimum(z, edge), raw.Maximum(z, edge), raw.Maximum(z, 0)
        t = 1 / raw.Square(far)
        series = raw.ZerosLike(t)
        for order in range(series_order, 0, -1):
            series = (1 - 2 * order) * t * (1 + series)
        tail = _log_density(far) - raw.Log(-far) + raw.Log1p(series)
        body = raw.SelectV2(z > 0, raw.Log1p(-ndtr(-high)), raw.Log(ndtr(near)))
        return raw.SelectV2(z < edge, tail, body)


def ndtri(p: Any, name: str = "ndtri") -> Tensor:
    """Newton's method on the log of the lower tail, which is concave, from a start left of the root."""
    with name_scope(name, values=[p]):
        p = _floats(p)
        is_low, is_inside = p < 0.5, (p > 0) & (p < 1)
        target = raw.Log(raw.SelectV2(is_inside, raw.SelectV2(is_low, p, 1 - p), 0.5))
        z = -raw.Sqrt(-2 * target)
        for _ in range(6):
            z = raw.StopGradient(z)
            log_cdf = log_ndtr(z)
            z += (target - log_cdf) * raw.Exp(log_cdf - _log_density(z))
        beyond = raw.StopGradient(p - 0.5) * np.inf
        return raw.SelectV2(is_inside, raw.SelectV2(is_low, z, -z), beyond)


def erfinv(x: Any, name: str = "erfinv") -> Tensor:
    with name_scope(name, values=[x]):
        return ndtri((_floats(x) + 1) / 2) * math.sqrt(0.5)


def log_cdf_laplace(x: Any, name: str = "log_cdf_laplace") -> Tensor:
    with name_scope(name, values=[x]):
        z = _floats(x)
        return raw.SelectV2(z < 0, z - math.log(2), raw.Log1p(-0.5 * raw.Exp(-raw.Maximum(z, 0))))
