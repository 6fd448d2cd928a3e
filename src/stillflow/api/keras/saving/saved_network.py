"""The methods that turn a model into configs and files, and back."""

import os
from typing import Any, Self

from stillflow.api.keras.engine import wiring_config
from stillflow.api.keras.engine.network import Network
from stillflow.api.keras.engine.op_layers import AddLoss, AddMetric
from stillflow.api.keras.layers import catalog
from stillflow.api.keras.saving import hdf5, whole
from stillflow.api.keras.serialization import to_json
from stillflow.api.keras.session import get_session
from stillflow.api.saving.management import update_checkpoint_state
from stillflow.api.saving.objects import Restoration, write_objects
from stillflow.base import files


class SavedNetwork(Network):
    _restoration: Restoration | None = None

    def get_config(self) -> dict[str, Any]:
        if not self._is_graph_network:
            raise NotImplementedError(
                f"{type(self).__name__} is a subclassed model, whose `call` cannot be saved as a config. "
                "Use save_weights and load_weights."
            )
        return wiring_config.write(self)

    @classmethod
    def from_config(cls, config: Any, custom_objects: Any = None) -> Any:
        return cls._rewired(config, lambda entry: catalog.deserialize(entry, custom_objects))

    @classmethod
    def _rewired(cls, config: Any, make_layer: Any) -> Self:
        inputs, outputs, results = wiring_config.read(config, make_layer)
        model = cls(inputs=inputs, outputs=outputs, name=config.get("name"))
        for tensor in results:
            if isinstance(tensor._keras_history.layer, (AddLoss, AddMetric)):
                model._topology.add_branch(tensor)
        return model

    def to_json(self, **kwargs: Any) -> str:
        return to_json(
            catalog.serialize(self) | {"keras_version": hdf5.KERAS_VERSION, "backend": "tensorflow"},
            **kwargs,
        )

    def to_yaml(self, **kwargs: Any) -> str:
        """JSON, which is YAML too."""
        return self.to_json(indent=2)

    def save(
        self,
        filepath: Any,
        overwrite: bool = True,
        include_optimizer: bool = True,
        save_format: str | None = None,
        signatures: Any = None,
    ) -> None:
        whole.save_model(self, filepath, overwrite, include_optimizer, save_format, signatures)

    def _require_weights(self) -> None:
        if not self.built:
            raise ValueError(
                f"Weights for model {self.name} have not yet been created. They are created when it is first "
                "called on inputs, or when `build()` is called with an `input_shape`."
            )

    def save_weights(self, filepath: Any, overwrite: bool = True, save_format: str | None = None) -> None:
        self._require_weights()
        kind = (save_format or ("h5" if hdf5.is_hdf5_name(filepath) else "tf")).lower().strip()
        if kind not in ("h5", "hdf5", "keras", "tf", "tensorflow"):
            raise ValueError(f'Unknown format "{save_format}". Was expecting one of {{"tf", "h5"}}.')
        if kind not in ("tf", "tensorflow"):
            if overwrite or whole.may_replace(filepath):
                with hdf5.writing(filepath) as file:
                    hdf5.write_weights(file, self.layers)
        elif overwrite or whole.may_replace(f"{filepath}.index"):
            prefix = files.as_path(filepath)
            write_objects(self, prefix, get_session(self.weights))
            update_checkpoint_state(os.path.dirname(prefix), prefix)

    def load_weights(self, filepath: Any, by_name: bool = False) -> Restoration | None:
        if hdf5.is_hdf5_name(filepath) or hdf5.has_signature(filepath):
            self._require_weights()
            with hdf5.reading(filepath) as file:
                hdf5.read_weights(file, self.layers, by_name)
            return None
        if by_name:
            raise NotImplementedError(
                "Weights may only be loaded by name from HDF5 files. Pass by_name=False."
            )
        self._restoration = Restoration(self, files.as_path(filepath))
        self._finish_restoring()
        return self._restoration

    def _finish_restoring(self) -> None:
        """Gives their saved values to the variables that were made since `load_weights`."""
        if self._restoration is not None:
            self._restoration.restore_new(get_session(self.weights))

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        self._finish_restoring()

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        outputs = super().__call__(inputs, *args, **kwargs)
        self._finish_restoring()
        return outputs

    def _checkpoint_children(self) -> dict[str, Any]:
        children, counted = {}, 0
        for index, layer in enumerate(self._listed_layers()):
            if self._is_graph_network and layer.weights:
                children[f"layer_with_weights-{counted}"] = layer
                counted += 1
            children[f"layer-{index}"] = layer
        return children | super()._checkpoint_children()
