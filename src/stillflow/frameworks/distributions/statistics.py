"""Statistics of samples, of all at once or as they come."""

from typing import Any

from stillflow.api.array.joining import concat, stack
from stillflow.api.assertions import assert_non_negative
from stillflow.api.grouping import with_dependencies
from stillflow.api.math.clipping import clip_by_value
from stillflow.api.math.reductions import reduce_logsumexp, reduce_max, reduce_mean
from stillflow.api.variables.initializers import Zeros
from stillflow.api.variables.scope import get_variable, variable_scope
from stillflow.base import dtypes
from stillflow.frameworks.distributions.util import rotate_transpose
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_value
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

_ROUNDINGS = {"lower": raw.Ceil, "higher": raw.Floor, "nearest": raw.Round}


def percentile(
    x: Any,
    q: Any,
    axis: Any = None,
    interpolation: str | None = None,
    keep_dims: bool = False,
    validate_args: bool = False,
    name: str | None = None,
) -> Tensor:
    if (rounded := _ROUNDINGS.get(interpolation or "nearest")) is None:
        raise ValueError(f"interpolation must be one of {sorted(_ROUNDINGS)}, not {interpolation!r}.")
    with name_scope(name, "percentile", [x, q]):
        x, share = convert_to_tensor(x, name="x"), cast(convert_to_tensor(q, name="q"), dtypes.float64) / 100
        share.shape.assert_has_rank(0)
        if validate_args:
            share = with_dependencies([assert_non_negative(share), assert_non_negative(1 - share)], share)
        rows = raw.Reshape(x, [-1])
        if axis is not None:
            listed = constant_value(convert_to_tensor(axis))
            if listed is None or x.shape.ndims is None:
                raise ValueError("The axes, and the rank of x, must be known while the graph is built.")
            reduced = [int(at) % x.shape.ndims for at in listed.ravel()]
            kept = [at for at in range(x.shape.ndims) if at not in reduced]
            moved = raw.Transpose(x, kept + reduced)
            rows = raw.Reshape(moved, concat([shape_of(moved)[: len(kept)], [-1]], 0))
        count = shape_of(rows)[-1]
        from_the_top = cast(rounded(cast(count - 1, dtypes.float64) * (1 - share)), dtypes.int32)
        result = raw.TopKV2(rows, count)[0][..., clip_by_value(from_the_top, 0, count - 1)]
        return raw.Reshape(result, shape_of(reduce_max(x, axis, keepdims=True))) if keep_dims else result


def auto_correlation(
    x: Any,
    axis: int = -1,
    max_lags: Any = None,
    center: bool = True,
    normalize: bool = True,
    name: str = "auto_correlation",
) -> Tensor:
    with name_scope(name, values=[x]):
        x = convert_to_tensor(x, name="x")
        dtype, shift = x.dtype.base_dtype, -1 - axis
        series = rotate_transpose(x, shift)
        if center:
            series -= reduce_mean(series, -1, keepdims=True)
        length = shape_of(series)[-1]
        lags = length if max_lags is None else raw.Minimum(length, max_lags + 1)
        # The transform is circular, so zeros keep the series' end from meeting its start.
        wide = dtypes.complex128 if dtype.real_dtype is dtypes.float64 else dtypes.complex64
        spectrum = raw.FFT(cast(concat([series, raw.ZerosLike(series)], -1), wide))
        sums = raw.IFFT(spectrum * raw.Conj(spectrum))[..., :lags]
        if not dtype.is_complex:
            sums = raw.Real(sums, Tout=wide.real_dtype)
        result = cast(sums, dtype) / cast(length - raw.Range(0, lags, 1), dtype)
        return rotate_transpose(result / result[..., :1] if normalize else result, -shift)


def assign_moving_mean_variance(
    mean_var: Any, variance_var: Any, value: Any, decay: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "assign_moving_mean_variance", [mean_var, variance_var, value, decay]):
        dtype = mean_var.dtype.base_dtype
        decay = convert_to_tensor(decay, dtype, "decay")
        offset = convert_to_tensor(value, dtype, "value") - mean_var
        mean = mean_var.assign_add((1 - decay) * offset)
        return mean, variance_var.assign_add((1 - decay) * (decay * raw.Square(offset) - variance_var))


def assign_log_moving_mean_exp(
    log_mean_exp_var: Any, log_value: Any, decay: Any, name: str | None = None
) -> Tensor:
    with name_scope(name, "assign_log_moving_mean_exp", [log_mean_exp_var, log_value, decay]):
        dtype = log_mean_exp_var.dtype.base_dtype
        decay, log_value = convert_to_tensor(decay, dtype, "decay"), convert_to_tensor(log_value, dtype)
        terms = stack([raw.Log(decay) + log_mean_exp_var, raw.Log1p(-decay) + log_value])
        return log_mean_exp_var.assign(reduce_logsumexp(terms, 0))


def moving_mean_variance(
    value: Any, decay: Any, collections: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    with variable_scope(name, "moving_mean_variance", [value, decay]):
        value = convert_to_tensor(value, name="value")
        mean, variance = (
            get_variable(
                kind, value.shape, value.dtype.base_dtype, Zeros(), trainable=False, collections=collections
            )
            for kind in ("moving_mean", "moving_variance")
        )
        return assign_moving_mean_variance(mean, variance, value, decay)
