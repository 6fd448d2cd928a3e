"""Version 2's assertions: no `data`, and the message comes first. Those decided at once return nothing."""

from collections.abc import Callable
from typing import Any

from stillflow.api import assertions
from stillflow.api.math.numerics import verify_tensor_all_finite
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor, TensorLike

Assertion = Callable[..., Operation]


def _of_two(first_version: Assertion) -> Assertion:
    def compare(
        x: TensorLike,
        y: TensorLike,
        message: Any = None,
        summarize: int | None = None,
        name: str | None = None,
    ) -> Operation:
        return first_version(x, y, summarize=summarize, message=message, name=name)

    compare.__name__ = compare.__qualname__ = first_version.__name__
    return compare


def _of_one(first_version: Assertion) -> Assertion:
    def check(
        x: TensorLike, message: Any = None, summarize: int | None = None, name: str | None = None
    ) -> Operation:
        return first_version(x, summarize=summarize, message=message, name=name)

    check.__name__ = check.__qualname__ = first_version.__name__
    return check


assert_equal = _of_two(assertions.assert_equal)
assert_greater = _of_two(assertions.assert_greater)
assert_greater_equal = _of_two(assertions.assert_greater_equal)
assert_less = _of_two(assertions.assert_less)
assert_less_equal = _of_two(assertions.assert_less_equal)
assert_negative = _of_one(assertions.assert_negative)
assert_non_negative = _of_one(assertions.assert_non_negative)
assert_non_positive = _of_one(assertions.assert_non_positive)
assert_positive = _of_one(assertions.assert_positive)


def assert_none_equal(
    x: TensorLike, y: TensorLike, summarize: int | None = None, message: Any = None, name: str | None = None
) -> Operation:
    return assertions.assert_none_equal(x, y, summarize=summarize, message=message, name=name)


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    message: Any = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Operation:
    return assertions.assert_near(x, y, rtol, atol, summarize=summarize, message=message, name=name)


def assert_rank(x: TensorLike, rank: TensorLike, message: Any = None, name: str | None = None) -> Operation:
    return assertions.assert_rank(x, rank, message=message, name=name)


def assert_rank_at_least(
    x: TensorLike, rank: TensorLike, message: Any = None, name: str | None = None
) -> Operation:
    return assertions.assert_rank_at_least(x, rank, message=message, name=name)


def assert_rank_in(x: TensorLike, ranks: Any, message: Any = None, name: str | None = None) -> Operation:
    return assertions.assert_rank_in(x, ranks, message=message, name=name)


def assert_scalar(tensor: TensorLike, message: Any = None, name: str | None = None) -> None:
    assertions.assert_scalar(tensor, name, message)


def assert_integer(x: TensorLike, message: Any = None, name: str | None = None) -> None:
    assertions.assert_integer(x, message, name)


def assert_type(tensor: TensorLike, tf_type: Any, message: Any = None, name: str | None = None) -> None:
    assertions.assert_type(tensor, tf_type, message, name)


def assert_shapes(
    shapes: Any, data: Any = None, summarize: int | None = None, message: Any = None, name: str | None = None
) -> None:
    assertions.assert_shapes(shapes, data, summarize, message, name)


def assert_all_finite(x: TensorLike, message: str, name: str | None = None) -> Tensor:
    return verify_tensor_all_finite(x, message, name)
