"""Version 2's initializers, which are given their type when they are called."""

import inspect
from typing import Any, ClassVar, Self

from stillflow.api.v2.arrays import constant
from stillflow.api.variables import initializers as first
from stillflow.base import dtypes
from stillflow.graph.tensor import Tensor, TensorLike


class Initializer:
    """The base for users' own initializers."""

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{name: value for name, value in config.items() if name != "dtype"})


class _Standard(Initializer):
    """Keeps its settings in attributes, and passes them on to version 1's initializer."""

    _first_version: ClassVar[Any]

    def _settings(self, kind: type) -> dict[str, Any]:
        names = inspect.signature(kind).parameters
        return {name: getattr(self, name) for name in names if name != "dtype" and hasattr(self, name)}

    def __call__(self, shape: Any, dtype: Any = dtypes.float32) -> Tensor:
        settings = self._settings(self._first_version)
        initializer = self._first_version(**settings, dtype=dtype)
        if settings.get("seed") is not None:
            initializer._draw_statelessly([settings["seed"], 0])
        return initializer(shape)

    def get_config(self) -> dict[str, Any]:
        return self._settings(type(self))


class Zeros(_Standard):
    _first_version = first.Zeros


class Ones(_Standard):
    _first_version = first.Ones


class Constant(_Standard):
    _first_version = first.Constant

    def __init__(self, value: Any = 0) -> None:
        self.value = first.Constant(value).value

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        return constant(self.value, dtype, shape)


class RandomUniform(_Standard):
    _first_version = first.RandomUniform

    def __init__(
        self, minval: TensorLike = -0.05, maxval: TensorLike = 0.05, seed: int | None = None
    ) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed


class _Normal(_Standard):
    def __init__(self, mean: TensorLike = 0.0, stddev: TensorLike = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed


class RandomNormal(_Normal):
    _first_version = first.RandomNormal


class TruncatedNormal(_Normal):
    _first_version = first.TruncatedNormal


class VarianceScaling(_Standard):
    _first_version = first.VarianceScaling

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
    ) -> None:
        checked = first.VarianceScaling(scale, mode, distribution).distribution
        self.scale, self.mode, self.seed = scale, mode, seed
        self.distribution = "truncated_normal" if checked == "normal" else checked


class GlorotUniform(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed)


class GlorotNormal(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed)


def he_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "truncated_normal", seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "uniform", seed)


class Orthogonal(_Standard):
    _first_version = first.Orthogonal

    def __init__(self, gain: TensorLike = 1.0, seed: int | None = None) -> None:
        self.gain, self.seed = gain, seed


class Identity(_Standard):
    _first_version = first.Identity

    def __init__(self, gain: TensorLike = 1.0) -> None:
        self.gain = gain
