"""The classes and functions of `tf.layers`: the Keras layers, with variable scopes and older defaults."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from stillflow.api.variables.initializers import Ones, Zeros
from stillflow.base.signatures import REQUIRED, parameter, set_constructor
from stillflow.frameworks.layers import batch_norm, convolution, core, pooling, separable, transposed
from stillflow.frameworks.layers.scoped import ScopedLayer

LayerClass = TypeVar("LayerClass", bound=type)

# With no initializer of its own, a kernel takes that of its variable scope.
_DEFAULTS = {
    "data_format": "channels_last",
    "kernel_initializer": None,
    "depthwise_initializer": None,
    "pointwise_initializer": None,
    "bias_initializer": Zeros(),
    "beta_initializer": Zeros(),
    "gamma_initializer": Ones(),
    "moving_mean_initializer": Zeros(),
    "moving_variance_initializer": Ones(),
    "rate": 0.5,
    "trainable": True,
    "name": None,
}


def _named_parameters(layer: type) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(layer).parameters.items()
    return {name: given for name, given in parameters if given.kind is given.POSITIONAL_OR_KEYWORD}


def _takes(*added: str, without: tuple[str, ...] = (), **defaults: Any) -> Callable[[LayerClass], LayerClass]:
    """Gives a class the parameters of its Keras base and then those `added`, with our defaults."""

    def decorate(layer: Any) -> Any:
        found = _named_parameters(layer.__base__) | {name: parameter(name) for name in added}
        own = [
            each.replace(default=(_DEFAULTS | defaults).get(name, each.default))
            for name, each in found.items()
            if name not in without
        ]
        set_constructor(
            layer,
            [parameter("self"), *own, inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD)],
            lambda self, **arguments: super(layer, self).__init__(**arguments),
        )
        return layer

    return decorate


def as_function(name: str, layer: type, *group: str, before: str | None = None) -> Callable[..., Any]:
    """The function that makes a `layer` and applies it.

    The parameters in `group`, which may add `training` and `reuse`, come `before` another, or last.
    """
    own = _named_parameters(layer)
    has_weights = "trainable" in own
    group = group or ("reuse",) * has_weights
    others = [key for key in own if key not in group]
    index = others.index(before) if before else len(others)
    own |= {
        "inputs": parameter("inputs"),
        "training": parameter("training", False),
        "reuse": parameter("reuse", None),
    }
    parameters = [own[key] for key in ("inputs", *others[:index], *group, *others[index:])]
    signature = inspect.Signature(parameters)

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            settings = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        inputs = settings.pop("inputs")
        mode = {"training": settings.pop("training")} if "training" in settings else {}
        if has_weights:
            settings.update(_reuse=settings.pop("reuse", None), _scope=settings.get("name"))
        return layer(**settings)(inputs, **mode)

    function.__name__ = function.__qualname__ = name
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


_weighted = ("trainable", "name")
_convolution = _takes(*_weighted)
_transposed = _takes(*_weighted, without=("output_padding", "dilation_rate"))
_pooling = _takes("name", pool_size=REQUIRED, strides=REQUIRED)


@_takes(*_weighted)
class Dense(core.Dense, ScopedLayer): ...


@_takes("name")
class Dropout(core.Dropout, ScopedLayer):
    def call(self, inputs: Any, training: Any = False) -> Any:
        return super().call(inputs, training)


class Flatten(core.Flatten, ScopedLayer): ...


@_takes()
class BatchNormalization(batch_norm.BatchNormalization, ScopedLayer):
    def call(self, inputs: Any, training: Any = False) -> Any:
        return super().call(inputs, training)


@_convolution
class Conv1D(convolution.Conv1D, ScopedLayer): ...


@_convolution
class Conv2D(convolution.Conv2D, ScopedLayer): ...


@_convolution
class Conv3D(convolution.Conv3D, ScopedLayer): ...


@_transposed
class Conv2DTranspose(transposed.Conv2DTranspose, ScopedLayer): ...


@_transposed
class Conv3DTranspose(transposed.Conv3DTranspose, ScopedLayer): ...


@_convolution
class SeparableConv1D(separable.SeparableConv1D, ScopedLayer): ...


@_convolution
class SeparableConv2D(separable.SeparableConv2D, ScopedLayer): ...


@_pooling
class MaxPooling1D(pooling.MaxPooling1D, ScopedLayer): ...


@_pooling
class MaxPooling2D(pooling.MaxPooling2D, ScopedLayer): ...


@_pooling
class MaxPooling3D(pooling.MaxPooling3D, ScopedLayer): ...


@_pooling
class AveragePooling1D(pooling.AveragePooling1D, ScopedLayer): ...


@_pooling
class AveragePooling2D(pooling.AveragePooling2D, ScopedLayer): ...


@_pooling
class AveragePooling3D(pooling.AveragePooling3D, ScopedLayer): ...


dense = as_function("dense", Dense)
dropout = as_function("dropout", Dropout, "training", "name")
batch_normalization = as_function(
    "batch_normalization", BatchNormalization, "training", "trainable", "name", "reuse", before="renorm"
)
conv1d = as_function("conv1d", Conv1D)
conv2d = as_function("conv2d", Conv2D)
conv3d = as_function("conv3d", Conv3D)
conv2d_transpose = as_function("conv2d_transpose", Conv2DTranspose)
conv3d_transpose = as_function("conv3d_transpose", Conv3DTranspose)
separable_conv1d = as_function("separable_conv1d", SeparableConv1D)
separable_conv2d = as_function("separable_conv2d", SeparableConv2D)
max_pooling1d = as_function("max_pooling1d", MaxPooling1D)
max_pooling2d = as_function("max_pooling2d", MaxPooling2D)
max_pooling3d = as_function("max_pooling3d", MaxPooling3D)
average_pooling1d = as_function("average_pooling1d", AveragePooling1D)
average_pooling2d = as_function("average_pooling2d", AveragePooling2D)
average_pooling3d = as_function("average_pooling3d", AveragePooling3D)


def flatten(inputs: Any, name: str | None = None, data_format: str = "channels_last") -> Any:
    return Flatten(data_format, name=name)(inputs)
