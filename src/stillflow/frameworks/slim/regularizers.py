"""Regularizers: functions from weights to a penalty, or to None where there is none."""

import numbers
from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api.default_graph import add_to_collection, get_collection
from stillflow.api.math.arithmetic import add_n
from stillflow.api.math.reductions import reduce_sum
from stillflow.graph.convert import constant, convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

Regularizer = Callable[[Any], Tensor | None]


def _is_zero(scale: Any) -> bool:
    if isinstance(scale, numbers.Integral):
        raise ValueError(f"scale cannot be an integer: {scale}. Write {float(scale)}.")
    if isinstance(scale, numbers.Real) and scale < 0:
        raise ValueError(f"Setting a scale less than 0 on a regularizer: {scale:g}.")
    return isinstance(scale, numbers.Real) and scale == 0


def _scaled(measure: Callable[[Any], Tensor], scale: Any, scope: str | None, default: str) -> Regularizer:
    if _is_zero(scale):
        return lambda _: None

    def penalty(weights: Any, name: str | None = None) -> Tensor:
        with name_scope(scope, default, [weights]) as full_name:
            factor = convert_to_tensor(scale, weights.dtype.base_dtype, "scale")
            return raw.Mul(factor, measure(weights), name=full_name)

    return penalty


def l1_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    return _scaled(lambda weights: reduce_sum(raw.Abs(weights)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    return _scaled(raw.L2Loss, scale, scope, "l2_regularizer")


def l1_l2_regularizer(scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: str | None = None) -> Regularizer:
    scope = scope or "l1_l2_regularizer"
    if _is_zero(scale_l1):
        return l2_regularizer(scale_l2, scope)
    if _is_zero(scale_l2):
        return l1_regularizer(scale_l1, scope)
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope)


def sum_regularizer(regularizer_list: Iterable[Any], scope: str | None = None) -> Any:
    regularizers = [regularizer for regularizer in regularizer_list if regularizer is not None]

    def total(weights: Any) -> Tensor | None:
        with name_scope(scope, "sum_regularizer", [weights]) as name:
            terms = [term for regularizer in regularizers if (term := regularizer(weights)) is not None]
            return add_n(terms, name=name) if terms else None

    return total if regularizers else None


def apply_regularization(regularizer: Regularizer, weights_list: Any = None) -> Tensor:
    weights_list = weights_list or get_collection(GraphKeys.WEIGHTS)
    if not weights_list:
        raise ValueError("No weights to regularize. Pass weights_list, or fill the WEIGHTS collection.")
    with name_scope("get_regularization_penalty", values=weights_list) as name:
        terms = [constant(0.0) if term is None else term for term in map(regularizer, weights_list)]
        for term in terms:
            if term.shape.ndims != 0:
                raise ValueError(
                    f"regularizer must return a scalar Tensor instead of one of shape {term.shape}"
                )
        total = add_n(terms, name=name)
        add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
        return total
