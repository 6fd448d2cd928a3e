"""`tf.assert_*`: checks of values, ranks and types, made while building where that is possible."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from stillflow.api.control_flow.actions import Assert
from stillflow.api.grouping import group, no_op
from stillflow.api.math.elementwise import abs_
from stillflow.api.math.reductions import reduce_all
from stillflow.base import dtypes, shapes
from stillflow.base.errors import InvalidArgumentError
from stillflow.graph.basics import rank_of, shape_of
from stillflow.graph.convert import constant, convert_to_tensor, is_tensor
from stillflow.graph.emit import emit, raw
from stillflow.graph.inference import constant_value
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.sparse_tensor import convert_to_tensor_or_sparse_tensor
from stillflow.graph.tensor import Tensor

_COMPARISONS = {
    "==": "Equal",
    "!=": "NotEqual",
    "<": "Less",
    "<=": "LessEqual",
    ">": "Greater",
    ">=": "GreaterEqual",
}
# A check on a computed value may be meant for a branch that never runs, so only these fail early.
_LITERALS = ("Const", "Shape", "Size", "Rank")
_NUMERIC = ("float32", "float64", "complex64", "int8", "int16", "int32", "int64", "uint8")


def _prefixed(message: Any, text: str) -> str:
    return f"{message}. {text}" if message and isinstance(message, str) else text


def _require(holds: Tensor, message: Any, data: Iterable[Any], summarize: int | None) -> Operation:
    return Assert(reduce_all(holds), ([] if message is None else [message]) + list(data), summarize)


def _described(headline: str, **operands: Tensor) -> list[Any]:
    return [headline, *(part for key, x in operands.items() for part in (f"{key} ({x.name}) = ", x))]


def _compare(symbol: str, x: Tensor, y: Tensor, data: Any, summarize: Any, message: Any) -> Operation:
    holds = emit(_COMPARISONS[symbol], x, y)
    if x.op.type in _LITERALS and y.op.type in _LITERALS and (known := constant_value(holds)) is not None:
        if known.all():
            return no_op()
        values = [constant_value(part) if isinstance(part, Tensor) else part for part in [message, *data]]
        raise InvalidArgumentError.of("\n".join(str(value) for value in values if value is not None))
    return _require(holds, message, data, summarize)


def _binary(default_name: str, symbol: str) -> Callable[..., Operation]:
    def check(
        x: Any, y: Any, data: Any = None, summarize: Any = None, message: Any = None, name: str | None = None
    ) -> Operation:
        with name_scope(name, default_name, [x, y]):
            x, y = convert_to_tensor(x, name="x"), convert_to_tensor(y, name="y")
            if data is None:
                data = _described(f"Condition x {symbol} y did not hold element-wise:", x=x, y=y)
            return _compare(symbol, x, y, data, summarize, message)

    check.__name__ = check.__qualname__ = default_name
    return check


def _of_sign(default_name: str, symbol: str) -> Callable[..., Operation]:
    def check(
        x: Any, data: Any = None, summarize: Any = None, message: Any = None, name: str | None = None
    ) -> Operation:
        with name_scope(name, default_name, [x]):
            x = convert_to_tensor(x, name="x")
            if data is None:
                data = _described(f"Condition x {symbol} 0 did not hold element-wise:", x=x)
            return _compare(symbol, x, constant(0, x.dtype), data, summarize, message)

    check.__name__ = check.__qualname__ = default_name
    return check


assert_equal = _binary("assert_equal", "==")
assert_none_equal = _binary("assert_none_equal", "!=")
assert_less = _binary("assert_less", "<")
assert_less_equal = _binary("assert_less_equal", "<=")
assert_greater = _binary("assert_greater", ">")
assert_greater_equal = _binary("assert_greater_equal", ">=")
assert_negative = _of_sign("assert_negative", "<")
assert_non_positive = _of_sign("assert_non_positive", "<=")
assert_positive = _of_sign("assert_positive", ">")
assert_non_negative = _of_sign("assert_non_negative", ">=")


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_near", [x, y, rtol, atol]):
        x = convert_to_tensor(x, name="x")
        y, real = convert_to_tensor(y, x.dtype, "y"), x.dtype.real_dtype
        default = 10 * np.finfo(real.numpy).eps
        rtol = convert_to_tensor(default if rtol is None else rtol, real, "rtol")
        atol = convert_to_tensor(default if atol is None else atol, real, "atol")
        if data is None:
            data = _described("x and y not equal to tolerance", x=x, y=y, rtol=rtol, atol=atol)
        return _require(abs_(x - y) < atol + rtol * abs_(y), message, data, summarize)


def _check_rank(x: Any, wanted: Sequence[Any], how: str, data: Any, summarize: Any, message: Any) -> Any:
    """`how` completes "must have rank": nothing, " at least" or " in"."""
    x = convert_to_tensor_or_sparse_tensor(x)
    ranks = [convert_to_tensor(rank, name="rank") for rank in wanted]
    for rank in ranks:
        assert_type(rank, dtypes.int32)
        if rank.static_shape:
            raise ValueError("Rank must be a scalar.")
    is_dense = isinstance(x, Tensor)
    headline = f"Tensor {(x if is_dense else x.values).name} must have rank{how}"
    sizes = shape_of(x) if is_dense else x.dense_shape
    found = rank_of(x) if is_dense else raw.Size(sizes)
    holds = raw.Any(found >= ranks if how == " at least" else raw.Equal(found, ranks), [0])
    if (known := constant_value(holds)) is None:
        data = [headline, *ranks, "Received shape: ", sizes] if data is None else data
        return _require(holds, message, data, summarize)
    if not known:
        shown = ", ".join(str(constant_value(rank)) for rank in ranks)
        raise ValueError(
            _prefixed(message, f"{headline} {shown}.  Received rank {x.shape.ndims}, shape {x.shape}")
        )
    return no_op("static_checks_determined_all_ok")


def assert_rank(
    x: Any, rank: Any, data: Any = None, summarize: Any = None, message: Any = None, name: str | None = None
) -> Operation:
    with name_scope(name, "assert_rank", [x, rank]):
        return _check_rank(x, [rank], "", data, summarize, message)


def assert_rank_at_least(
    x: Any, rank: Any, data: Any = None, summarize: Any = None, message: Any = None, name: str | None = None
) -> Operation:
    with name_scope(name, "assert_rank_at_least", [x, rank]):
        return _check_rank(x, [rank], " at least", data, summarize, message)


def assert_rank_in(
    x: Any, ranks: Any, data: Any = None, summarize: Any = None, message: Any = None, name: str | None = None
) -> Operation:
    with name_scope(name, "assert_rank_in", [x]):
        return _check_rank(x, list(ranks), " in", data, summarize, message)


def _labelled_sizes(x: Tensor, labels: list[Any], report: tuple[Any, ...]) -> tuple[Operation, list[Any]]:
    """The check of the rank, and the sizes that `labels` name, each a number if it is known."""
    is_open = bool(labels) and (labels[0] is ... or labels[0] == "*")
    count = len(labels) - is_open
    # A scalar and a vector of one element stand for each other.
    ranks = [count] if is_open or count > 1 else [0, 1]
    check = _check_rank(x, ranks, " at least" if is_open else " in", *report)
    with x.graph.control_dependencies([check]):
        known = None if x.static_shape is None else (1, *x.static_shape)
        sizes = raw.ConcatV2([[1], shape_of(x)], 0)
        axes = range(-count, 0) if labels else [-1]
        found = [sizes[axis] if not known or known[axis] is None else known[axis] for axis in axes]
    return check, list(zip(axes, labels[is_open:] if labels else [1], found))


def assert_shapes(
    shapes: Any, data: Any = None, summarize: Any = None, message: Any = None, name: str | None = None
) -> Operation:
    """Sizes with the same label must be equal. None and "." match any, and a leading ... or "*" many."""
    pairs = list(shapes.items() if isinstance(shapes, Mapping) else shapes)
    checks, seen = [], dict[Any, tuple[Any, str]]()
    with name_scope(name, "assert_shapes", [x for x, _ in pairs]):
        for x, labels in ((convert_to_tensor(x), labels) for x, labels in pairs if labels is not None):
            check, sizes = _labelled_sizes(x, list(labels), (data, summarize, message))
            checks.append(check)
            for axis, label, size in sizes:
                if label is None or label == ".":
                    continue
                here = f"{x.name} dimension {axis}"
                if str(label).isdigit():
                    wanted, source = int(label), "explicitly"
                else:
                    wanted, source = seen.setdefault(label, (size, f"by tensor {here}"))
                text = f"Specified {source}.  Tensor {here} must have size"
                if is_tensor(size) or is_tensor(wanted):
                    report = data or [text, wanted, "Received shape: ", shape_of(x)]
                    checks.append(_require(raw.Equal(size, wanted), message, report, summarize))
                elif size != wanted:
                    raise ValueError(_prefixed(message, f"{text} {wanted}.  Received shape {x.shape}"))
        return group(checks)


def assert_integer(x: Any, message: str | None = None, name: str | None = None) -> Operation:
    with name_scope(name, "assert_integer", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_integer:
            text = f'Expected "x" to be integer type.  Found: {x.name} of dtype {x.dtype}'
            raise TypeError(_prefixed(message, text))
        return no_op("statically_determined_was_integer")


def assert_type(tensor: Any, tf_type: Any, message: str | None = None, name: str | None = None) -> Operation:
    with name_scope(name, "assert_type", [tensor]):
        tensor = convert_to_tensor(tensor, name="tensor")
        if tensor.dtype != tf_type:
            text = f"{tensor.name} must be of type {tf_type}, but is {tensor.dtype.name}"
            raise TypeError(_prefixed(message, text))
        return no_op("statically_determined_correct_type")


def assert_scalar(tensor: Any, name: str | None = None, message: str | None = None) -> Tensor:
    with name_scope(name, "assert_scalar", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name=scope)
        if shapes.rank_of(tensor.static_shape) != 0:
            text = f"Expected scalar shape for {tensor.name}, saw shape: {tensor.shape}."
            raise ValueError(_prefixed(message, text))
        return tensor


def assert_same_float_dtype(tensors: Any = None, dtype: Any = None) -> dtypes.DType:
    for x in (x for x in tensors or () if x is not None):
        dtype = x.dtype.base_dtype if dtype is None else dtype
        if x.dtype.base_dtype != dtype:
            raise ValueError(f"{x!r} must be of the same type ({dtype}) as the other tensors.")
    dtype = dtypes.float32 if dtype is None else dtypes.as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"Expected floating point type, got {dtype}.")
    return dtype


def assert_proper_iterable(values: Any) -> None:
    if is_tensor(values) or isinstance(values, (np.ndarray, bytes, str)):
        raise TypeError(f'Expected argument "values" to be a "proper" iterable.  Found: {type(values)}')
    if not isinstance(values, Iterable):
        raise TypeError(f'Expected argument "values" to be iterable.  Found: {type(values)}')


def is_numeric_tensor(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and (tensor.dtype.name in _NUMERIC or tensor.dtype.is_quantized)
