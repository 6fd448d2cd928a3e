"""`tf.keras.regularizers`."""

from collections.abc import Mapping
from typing import Any, Self

from stillflow.api.math.elementwise import abs_, square
from stillflow.api.math.reductions import reduce_sum
from stillflow.frameworks.layers.serialization import Catalog, serialize_keras_object
from stillflow.frameworks.layers.settings import cast_to_floatx, floatx
from stillflow.graph.convert import constant


class Regularizer:
    def __call__(self, x: Any) -> Any:
        return 0.0

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**config)


class L1L2(Regularizer):
    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1 = cast_to_floatx(l1)
        self.l2 = cast_to_floatx(l2)

    def __call__(self, x: Any) -> Any:
        terms = [
            float(factor) * reduce_sum(measure(x))
            for factor, measure in ((self.l1, abs_), (self.l2, square))
            if factor
        ]
        return sum(terms, 0.0) if terms else constant(0.0, floatx())

    def get_config(self) -> dict[str, Any]:
        return {"l1": float(self.l1), "l2": float(self.l2)}


def l1(l: float = 0.01) -> L1L2:  # noqa: E741
    return L1L2(l1=l)


def l2(l: float = 0.01) -> L1L2:  # noqa: E741
    return L1L2(l2=l)


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    return L1L2(l1, l2)


_CATALOG = Catalog("regularizer", L1L2, l1, l2, l1_l2)
deserialize = _CATALOG.deserialize


def get(identifier: Any) -> Any:
    return _CATALOG.make(identifier)


def serialize(regularizer: Any) -> Any:
    return serialize_keras_object(regularizer)
