"""`tf.keras.layers.Bidirectional`."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from stillflow.api.array.joining import concat
from stillflow.base import nest
from stillflow.base.arguments import as_list
from stillflow.frameworks.keras.layers import catalog
from stillflow.frameworks.keras.layers.wrappers import Wrapper
from stillflow.frameworks.keras.recurrent.layer import TakesStates
from stillflow.frameworks.layers.calling import accepted
from stillflow.frameworks.layers.serialization import CustomObjectScope
from stillflow.frameworks.recurrent.bidirectional import reversed_in_time
from stillflow.graph.naming import name_scope

_MERGES: dict[str | None, Callable[[Any, Any], Any]] = {
    "sum": operator.add,
    "mul": operator.mul,
    "ave": lambda forward, backward: (forward + backward) / 2,
    "concat": lambda *both: concat(list(both), -1),
    None: lambda *both: list(both),
}


def _copy_of(layer: Any, turned: bool = False) -> Any:
    config = layer.get_config()
    config["go_backwards"] = config["go_backwards"] != turned
    with CustomObjectScope({type(inner).__name__: type(inner) for inner in layer.submodules}):
        return type(layer).from_config(config)


class Bidirectional(TakesStates, Wrapper):
    return_sequences: bool
    return_state: bool
    _backward_config: Any

    def __init__(
        self,
        layer: Any,
        merge_mode: str | None = "concat",
        weights: Any = None,
        backward_layer: Any = None,
        **kwargs: Any,
    ) -> None:
        self._num_constants = kwargs.pop("num_constants", None) or 0
        super().__init__(layer, weights=weights, **kwargs)
        if merge_mode not in _MERGES:
            raise ValueError(
                f"Invalid merge mode {merge_mode!r}. Merge mode should be one of {list(_MERGES)}"
            )
        self.merge_mode = merge_mode
        # The layer that was given is only the pattern, and has no weights here.
        del self.layer
        self._set_untracked(
            layer=layer, _backward_config=backward_layer and catalog.serialize(backward_layer)
        )
        self.forward_layer = _copy_of(layer)
        self.backward_layer = backward_layer or _copy_of(layer, turned=True)
        if self.forward_layer.go_backwards == self.backward_layer.go_backwards:
            raise ValueError("Forward layer and backward layer should have different `go_backwards` value.")
        for setting in ("stateful", "return_sequences", "return_state"):
            setattr(self, setting, getattr(layer, setting))
            if getattr(self.backward_layer, setting) != getattr(layer, setting):
                raise ValueError(f"Forward layer and backward layer must have the same value for {setting}.")
        for way, own in zip(("forward", "backward"), self._both):
            own._name = f"{way}_{own.name}"
            own.zero_output_for_mask = own.return_sequences
        self.supports_masking = True

    @property
    def _both(self) -> tuple[Any, Any]:
        return self.forward_layer, self.backward_layer

    def _joined(self, merge: Callable[[Any, Any], Any], forward: Any, backward: Any) -> Any:
        """The merged outputs, followed by any states."""
        if not self.return_state:
            return merge(forward, backward)
        return [*as_list(merge(forward[0], backward[0])), *forward[1:], *backward[1:]]

    def compute_output_shape(self, input_shape: Any) -> Any:
        def merge(forward: Any, backward: Any) -> Any:
            if self.merge_mode == "concat":
                return forward[:-1].concatenate([forward[-1] + backward[-1]])
            return forward if self.merge_mode else [forward, backward]

        return self._joined(merge, *(layer.compute_output_shape(input_shape) for layer in self._both))

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        masks = (layer.compute_mask(inputs, mask) for layer in self._both)
        return self._joined(lambda *both: both[0] if self.merge_mode else list(both), *masks)

    def build(self, input_shape: Any = None) -> None:
        for layer in self._both:
            with name_scope(layer.name):
                layer.build(input_shape)
            layer.built = True
        self.built = True

    def call(
        self,
        inputs: Any,
        training: Any = None,
        mask: Any = None,
        initial_state: Any = None,
        constants: Any = None,
    ) -> Any:
        inputs, states, constants = self._separated(inputs, initial_state, constants)
        starts = [None, None]
        if states is not None:
            if len(states) % 2:
                raise ValueError(
                    "When passing `initial_state` to a Bidirectional RNN, it should be a list containing "
                    f"the states of both underlying RNNs. Found: {states}"
                )
            starts = [states[: len(states) // 2], states[len(states) // 2 :]]
        options = {"training": training, "mask": nest.flatten(mask)[0], "constants": constants}

        def run(layer: Any, start: Any) -> Any:
            given = accepted(layer.call, initial_state=start, **options)
            return layer(inputs, **{name: value for name, value in given.items() if value is not None})

        def merge(forward: Any, backward: Any) -> Any:
            if self.return_sequences:
                backward = reversed_in_time(backward, None, 0 if self.forward_layer.time_major else 1)
            return _MERGES[self.merge_mode](forward, backward)

        outputs = self._joined(merge, *map(run, self._both, starts))
        for output, own_mask in zip(nest.flatten(outputs), nest.flatten(self.compute_mask(inputs, mask))):
            output._keras_mask = own_mask
        return outputs

    def reset_states(self) -> None:
        for layer in self._both:
            layer.reset_states()

    def get_config(self) -> dict[str, Any]:
        own = {"backward_layer": self._backward_config} if self._backward_config else {}
        return super().get_config() | {"merge_mode": self.merge_mode} | own

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Any:
        if config.get("backward_layer"):
            config = {
                **config,
                "backward_layer": catalog.deserialize(config["backward_layer"], custom_objects),
            }
        return super().from_config(config, custom_objects)
