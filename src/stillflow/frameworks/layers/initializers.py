"""`tf.keras.initializers`: TensorFlow's own, three of them with narrower defaults."""

from typing import Any

from stillflow.api.variables import initializers as base
from stillflow.base import dtypes
from stillflow.frameworks.layers.serialization import Catalog, serialize_keras_object


class RandomUniform(base.RandomUniform):
    def __init__(
        self, minval: Any = -0.05, maxval: Any = 0.05, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(minval, maxval, seed, dtype)


class RandomNormal(base.RandomNormal):
    def __init__(
        self, mean: Any = 0.0, stddev: Any = 0.05, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(mean, stddev, seed, dtype)


class TruncatedNormal(base.TruncatedNormal):
    def __init__(
        self, mean: Any = 0.0, stddev: Any = 0.05, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(mean, stddev, seed, dtype)


_CATALOG = Catalog(
    "initializer",
    *(RandomUniform, RandomNormal, TruncatedNormal, base.Zeros, base.Ones, base.Constant, base.Identity),
    *(base.Orthogonal, base.VarianceScaling, base.GlorotNormal, base.GlorotUniform, base.UniformUnitScaling),
    *(base.he_normal, base.he_uniform, base.lecun_normal, base.lecun_uniform),
    zero=base.Zeros,
    zeros=base.Zeros,
    one=base.Ones,
    ones=base.Ones,
    constant=base.Constant,
    identity=base.Identity,
    orthogonal=base.Orthogonal,
    uniform=RandomUniform,
    random_uniform=RandomUniform,
    normal=RandomNormal,
    random_normal=RandomNormal,
    truncated_normal=TruncatedNormal,
    glorot_normal=base.GlorotNormal,
    glorot_uniform=base.GlorotUniform,
)
deserialize = _CATALOG.deserialize


def get(identifier: Any) -> Any:
    return _CATALOG.make(identifier)


def serialize(initializer: Any) -> Any:
    return serialize_keras_object(initializer)
