"""Small functions on shapes, seeds and parameters, which programs' own distributions use too."""

import hashlib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.array.joining import concat
from stillflow.api.assertions import assert_equal, assert_non_negative
from stillflow.api.grouping import with_dependencies
from stillflow.api.math.reductions import reduce_max, reduce_sum
from stillflow.base import dtypes, shapes
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import cast, rank_of, shape_of, size_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_value
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def softplus_inverse(x: Any, name: str | None = None) -> Tensor:
    """`log(exp(x) - 1)`, in a form that neither overflows nor loses a small `x`."""
    with name_scope(name, "softplus_inverse", [x]):
        x = convert_to_tensor(x, name="x")
        return x + raw.Log(-raw.Expm1(-x))


def reduce_weighted_logsumexp(
    logx: Any,
    w: Any = None,
    axis: Any = None,
    keep_dims: bool = False,
    return_sign: bool = False,
    name: str | None = None,
) -> Any:
    """`log(abs(sum(w * exp(logx))))`."""
    with name_scope(name, "reduce_weighted_logsumexp", [logx, w]):
        logx = convert_to_tensor(logx, name="logx")
        weights = convert_to_tensor(1 if w is None else w, logx.dtype.base_dtype, "w")
        terms = logx + raw.Log(raw.Abs(weights))
        peak = reduce_max(terms, axis, keepdims=True)
        peak = raw.StopGradient(raw.SelectV2(raw.IsFinite(peak), peak, 0))
        total = reduce_sum(raw.Sign(weights) * raw.Exp(terms - peak), axis, keepdims=keep_dims)
        result = raw.Log(raw.Abs(total)) + reduce_max(peak, axis, keepdims=keep_dims)
        return (result, raw.Sign(total)) if return_sign else result


def log_combinations(n: Any, counts: Any, name: str = "log_combinations") -> Tensor:
    with name_scope(name, values=[n, counts]):
        return raw.Lgamma(convert_to_tensor(n) + 1) - raw.Sum(raw.Lgamma(convert_to_tensor(counts) + 1), -1)


def maybe_get_static_value(x: Any, dtype: Any = None) -> Any:
    value = constant_value(x) if isinstance(x, Tensor) else x
    return value if value is None or dtype is None else np.array(value, dtype)


def prefer_static_value(x: Any) -> Any:
    value = maybe_get_static_value(x)
    return x if value is None else value


def prefer_static_shape(x: Any) -> Any:
    return prefer_static_value(shape_of(convert_to_tensor(x)))


def prefer_static_broadcast_shape(
    shape1: Any, shape2: Any, name: str = "prefer_static_broadcast_shape"
) -> Any:
    """A TensorShape if both shapes are known, and otherwise a tensor."""
    given = [x.as_list() if isinstance(x, TensorShape) else x for x in (shape1, shape2)]
    with name_scope(name, values=given):
        tensors = [convert_to_tensor(x, dtypes.int32, "shape") for x in given]
        known = [value for value in map(constant_value, tensors) if value is not None]
        if len(known) < 2:
            return raw.BroadcastArgs(*tensors)
        return TensorShape(np.broadcast_shapes(*map(tuple, known)))


def prefer_static_rank(x: Any) -> Any:
    return prefer_static_value(rank_of(convert_to_tensor(x)))


def dimension_size(x: Tensor, axis: int) -> Any:
    known = shapes.dim_at(x.static_shape, axis)
    return shape_of(x)[axis] if known is None else known


def same_dynamic_shape(a: Any, b: Any) -> Tensor:
    first, second = (shape_of(convert_to_tensor(x)) for x in (a, b))
    # Joined both ways round, the two have one length even if the ranks differ.
    is_same = raw.Equal(concat([first, second], 0), concat([second, first], 0))
    return raw.All(is_same, 0) & raw.Equal(size_of(first), size_of(second))


def pick_vector(cond: Any, true_vector: Any, false_vector: Any, name: str = "pick_vector") -> Tensor:
    with name_scope(name, values=[cond, true_vector, false_vector]):
        first = convert_to_tensor(true_vector)
        both = concat([first, false_vector], 0)
        return both[raw.Select(cond, 0, size_of(first)) : raw.Select(cond, size_of(first), size_of(both))]


def rotate_transpose(x: Any, shift: Any, name: str = "rotate_transpose") -> Tensor:
    """Moves each axis `shift` places to the right, and those that fall off the end to the front."""
    with name_scope(name, values=[x, shift]):
        x = convert_to_tensor(x, name="x")
        rank = rank_of(x)
        return raw.Transpose(x, (raw.Range(0, rank, 1) - shift) % raw.Maximum(rank, 1))


def pad(
    x: Any,
    axis: Any,
    front: bool = False,
    back: bool = False,
    value: Any = 0,
    count: Any = 1,
    name: str | None = None,
) -> Tensor:
    """Adds `count` copies of `value` at either end of one axis."""
    if not (front or back):
        raise ValueError("At least one of `front`, `back` must be `True`.")
    with name_scope(name, "pad", [x, value, count]):
        x, count = convert_to_tensor(x, name="x"), convert_to_tensor(count, name="count")
        if not count.dtype.is_integer:
            raise TypeError(f"`count.dtype` (`{count.dtype.name}`) must be `int`-like.")
        rank = x.shape.rank
        known_axis, known_count = maybe_get_static_value(axis), maybe_get_static_value(count)
        ends = np.array([front, back], np.int32)
        paddings: np.ndarray | Tensor
        if rank is not None and known_axis is not None and known_count is not None:
            paddings = np.outer(np.eye(rank)[int(known_axis)], ends * known_count).astype(np.int32)
        else:
            axis = cast(convert_to_tensor(axis, name="axis"), dtypes.int32)
            is_padded = raw.Equal(raw.Range(0, rank_of(x), 1), axis % rank_of(x))
            paddings = cast(is_padded, dtypes.int32)[:, None] * (cast(count, dtypes.int32) * ends)
        return raw.PadV2(x, paddings, convert_to_tensor(value, x.dtype.base_dtype, "value"))


def concat_vectors(*vectors: Any) -> Any:
    """A list, if all of them are known."""
    known = [maybe_get_static_value(vector) for vector in vectors]
    if any(vector is None for vector in known):
        return concat(list(vectors), 0)
    return [item for vector in known for item in vector]


def assert_integer_form(
    x: Any,
    data: Any = None,
    summarize: Any = None,
    message: Any = None,
    int_dtype: Any = None,
    name: str = "assert_integer_form",
) -> Operation:
    x = convert_to_tensor(x, name="x")
    whole = x if x.dtype.is_integer else cast(cast(x, int_dtype or dtypes.int64), x.dtype.base_dtype)
    return assert_equal(x, whole, data, summarize, message or f"{x.name} has non-integer components", name)


def embed_check_nonnegative_integer_form(
    x: Any, name: str = "embed_check_nonnegative_integer_form"
) -> Tensor:
    with name_scope(name, values=[x]):
        return with_dependencies([assert_non_negative(x), assert_integer_form(x)], convert_to_tensor(x))


def gen_new_seed(seed: int | None, salt: str) -> int | None:
    if seed is None:
        return None
    return int(hashlib.md5(f"{seed}{salt}".encode(), usedforsecurity=False).hexdigest()[:8], 16) & 0x7FFFFFFF


class SeedStream:
    """Each call gives another seed that follows from the first, or None if that is None."""

    original_seed = Stored()
    salt = Stored()

    def __init__(self, seed: int | None, salt: str) -> None:
        self._original_seed, self._salt, self._counter = seed, salt, 0

    def __call__(self) -> int | None:
        self._counter += 1
        if self.original_seed is None:
            return None
        return int(
            hashlib.sha512(str((self.original_seed, self._counter, self.salt)).encode()).hexdigest(), 16
        )


def parent_frame_arguments() -> dict[str, Any]:
    """The caller's named arguments, with those of its `**kwargs`."""
    found = inspect.getargvalues(inspect.stack(0)[1].frame)
    return {name: found.locals[name] for name in found.args} | found.locals.get(found.keywords or "", {})


class AppendDocstring:
    def __init__(self, additional_note: str = "", kwargs_dict: dict[str, str] | None = None) -> None:
        arguments = [f"*  `{name}`: {text}" for name, text in sorted((kwargs_dict or {}).items())]
        self._note = "\n".join([additional_note, *arguments])

    def __call__(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        fn.__doc__ = f"{fn.__doc__}\n{self._note}" if fn.__doc__ else self._note
        return fn
