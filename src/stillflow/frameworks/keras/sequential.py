"""`tf.keras.Sequential`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stillflow.base import nest
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.class_paths import defined_in
from stillflow.frameworks.keras.engine.inputs import Input, InputLayer
from stillflow.frameworks.keras.layers import catalog
from stillflow.frameworks.keras.model import Model
from stillflow.frameworks.layers.connectivity import history_of, int_shape
from stillflow.frameworks.layers.layer import Layer, as_shapes
from stillflow.frameworks.layers.tracking import adopt


def _declared_input(layer: Any) -> Any:
    """The layer, this one or the first inside it, that states the shape of its input."""
    while isinstance(layer, Model) and not hasattr(layer, "_batch_input_shape") and layer._listed_layers():
        layer = layer._listed_layers()[0]
    return layer if hasattr(layer, "_batch_input_shape") else None


@defined_in("python.keras.engine.sequential")
class Sequential(Model):
    """It is a functional model if its first layer states a shape, and otherwise waits for its first call."""

    _is_sequential = True
    _has_input_layer = False
    _stack: list[Any]

    def __init__(self, layers: Iterable[Any] | None = None, name: str | None = None) -> None:
        super().__init__(name=name)
        self._set_untracked(_stack=[])
        self._build_input_shape: Any = None
        for layer in [layers] if isinstance(layers, Layer) else layers or ():
            self.add(layer)

    def _listed_layers(self) -> list[Any]:
        return self._topology.layers if self._is_graph_network else self._stack

    @property
    def layers(self) -> list[Any]:
        return [layer for layer in super().layers if not isinstance(layer, InputLayer)]

    def add(self, layer: Any) -> None:
        if (origin := history_of(layer)) and isinstance(origin.layer, InputLayer):
            layer = origin.layer
        if not isinstance(layer, Layer):
            raise TypeError(f"The added layer must be an instance of class Layer. Found: {layer}")
        adopt(layer)
        if self._is_graph_network:
            self._wire(self.inputs, self._single(layer(self.outputs[0])))
        elif isinstance(layer, InputLayer) and not self._stack:
            self._has_input_layer = True
            self._wire(layer.output, layer.output)
        elif not self._stack and (declared := _declared_input(layer)):
            start = Input(
                batch_shape=declared._batch_input_shape, dtype=declared.dtype, name=f"{layer.name}_input"
            )
            self._wire(start, self._single(layer(start)))
        elif self.inputs:
            self._extend_deferred(layer(self._nested_outputs))
        else:
            self.built = False
        if not isinstance(layer, InputLayer):
            self._stack.append(layer)

    def _extend_deferred(self, outputs: Any) -> None:
        """New outputs, for a model that took its inputs from its first call."""
        has_placeholders = self._has_placeholders
        self._set_ends(self._nested_inputs, outputs)
        self._has_placeholders = has_placeholders

    @staticmethod
    def _single(outputs: Any) -> Any:
        if len(nest.flatten(outputs)) != 1:
            raise ValueError(
                "All layers in a Sequential model should have a single output tensor. For multi-output "
                "layers, use the functional API."
            )
        return nest.flatten(outputs)[0]

    def pop(self) -> None:
        if not self._stack:
            raise TypeError("There are no layers in the model.")
        self._stack.pop()
        if not self._stack and not self._has_input_layer:
            self._topology, self.built = None, False
            self._inbound_nodes.clear()
            self._set_ends([], [])
            self._set_untracked(inputs=None, outputs=None)
        elif self._is_graph_network:
            self._wire(self.inputs, self._topology.outputs[0].node.input_tensors)
        else:
            self._set_ends([], [])

    def build(self, input_shape: Any = None) -> None:
        if not self._is_graph_network:
            if input_shape is None and not self._building_for_call:
                raise ValueError("You must provide an `input_shape` argument.")
            if isinstance(shape := as_shapes(input_shape), TensorShape) and shape.ndims is not None:
                self._build_input_shape = tuple(shape.as_list())
        super().build(input_shape)

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        if self._is_graph_network:
            return super().call(inputs, training, mask)
        with self._passing_on(inputs, training, mask):
            for layer in self._stack:
                inputs = layer(inputs)
        return inputs

    def predict_proba(self, x: Any, batch_size: int = 32, verbose: int = 0) -> np.ndarray:
        return self.predict(x, batch_size, verbose)

    def predict_classes(self, x: Any, batch_size: int = 32, verbose: int = 0) -> np.ndarray:
        scores = self.predict(x, batch_size, verbose)
        return scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")

    def get_config(self) -> dict[str, Any]:
        layers = [catalog.serialize(layer) for layer in self._stack]
        if self._is_graph_network and layers and _declared_input(self._stack[0]) is None:
            layers[0]["config"]["batch_input_shape"] = int_shape(self.inputs[0])
        built_for = {"build_input_shape": self._build_input_shape} if self._build_input_shape else {}
        return {"name": self.name, "layers": layers, **built_for}

    @classmethod
    def from_config(cls, config: Any, custom_objects: Any = None) -> "Sequential":
        # Before Keras 2.2.3 the config was the list of layers.
        config = {"layers": config} if isinstance(config, list) else config
        model = cls(name=config.get("name"))
        for entry in config["layers"]:
            model.add(catalog.deserialize(entry, custom_objects))
        if config.get("build_input_shape"):
            model.build(config["build_input_shape"])
        return model
