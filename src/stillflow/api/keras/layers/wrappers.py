"""Layers that are made of another layer."""

from collections.abc import Mapping
from typing import Any

from stillflow.api.array.shape import reshape, shape
from stillflow.api.keras.backend.arithmetic import any_
from stillflow.api.keras.layers import catalog
from stillflow.api.layers.calling import accepted
from stillflow.api.layers.connectivity import mask_of
from stillflow.api.layers.layer import Layer
from stillflow.base.tensor_shape import TensorShape


class Wrapper(Layer):
    def __init__(self, layer: Any, **kwargs: Any) -> None:
        if not isinstance(layer, Layer):
            raise ValueError(f"Please initialize a wrapper with a `Layer` instance. You passed: {layer}")
        super().__init__(**kwargs)
        self.layer = layer

    def build(self, input_shape: Any = None) -> None:
        """The inner layer's weights are named after the wrapper."""
        if not self.layer.built:
            self.layer.build(input_shape)
            self.layer.built = True
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"layer": catalog.serialize(self.layer)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Any:
        return cls(**{**config, "layer": catalog.deserialize(config["layer"], custom_objects)})


def _sizes(x: Any, axes: range) -> list[Any]:
    return [x.shape[axis].value or shape(x)[axis] for axis in axes]


def _steps_as_examples(x: Any) -> Any:
    return reshape(x, [-1, *_sizes(x, range(2, len(x.shape)))])


def _examples_as_steps(x: Any, like: Any) -> Any:
    return reshape(x, [*_sizes(like, range(2)), *_sizes(x, range(1, len(x.shape)))])


class TimeDistributed(Wrapper):
    def __init__(self, layer: Any, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.supports_masking = True

    def build(self, input_shape: Any = None) -> None:
        sizes = TensorShape(input_shape).as_list()
        if len(sizes) < 3:
            raise ValueError(f"`TimeDistributed` needs inputs with at least 3 dimensions, received: {sizes}")
        super().build(TensorShape([None, *sizes[2:]]))

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        options = accepted(
            self.layer.call, training=training, mask=None if mask is None else _steps_as_examples(mask)
        )
        inner = self.layer(
            _steps_as_examples(inputs), **{key: x for key, x in options.items() if x is not None}
        )
        outputs = _examples_as_steps(inner, inputs)
        if (inner_mask := mask_of(inner)) is not None:
            outputs._keras_mask = _examples_as_steps(inner_mask, inputs)
        return outputs

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        """A step counts if any part of it does."""
        return mask if mask is None or len(mask.shape) <= 2 else any_(mask, list(range(2, len(mask.shape))))
