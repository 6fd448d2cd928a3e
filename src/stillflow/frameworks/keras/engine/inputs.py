"""`tf.keras.Input`: where a functional model starts."""

from typing import Any

from stillflow.base import nest
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.keras.backend.creation import is_placeholder, placeholder
from stillflow.frameworks.layers.connectivity import Node, history_of, int_shape
from stillflow.frameworks.layers.layer import Layer
from stillflow.frameworks.layers.naming import next_uid
from stillflow.frameworks.layers.settings import floatx
from stillflow.graph.convert import is_tensor


class InputLayer(Layer):
    def __init__(
        self,
        input_shape: Any = None,
        batch_size: int | None = None,
        dtype: Any = None,
        input_tensor: Any = None,
        sparse: bool = False,
        name: str | None = None,
        ragged: bool = False,
        *,
        batch_input_shape: Any = None,
    ) -> None:
        if input_shape is not None:
            if batch_input_shape is not None:
                raise ValueError("Only provide the input_shape OR batch_input_shape argument to InputLayer.")
            batch_input_shape = [batch_size, *TensorShape(input_shape).as_list()]
        name = name or f"input_{next_uid('input')}"
        if input_tensor is None:
            input_tensor = placeholder(batch_input_shape, None, dtype or floatx(), sparse, name, ragged)
        elif not is_tensor(input_tensor):
            raise ValueError(f"The `tensor` of an Input must be a symbolic tensor, not {input_tensor!r}.")
        super().__init__(name=name, dtype=input_tensor.dtype)
        self.built = self.supports_masking = True
        self.sparse, self.ragged, self.batch_size = sparse, ragged, batch_size
        self.is_placeholder = sparse or is_placeholder(input_tensor)
        self._batch_input_shape: Any = int_shape(input_tensor) if not sparse else batch_input_shape
        Node(self, [input_tensor], [input_tensor])

    def get_config(self) -> dict[str, Any]:
        return {
            "batch_input_shape": self._batch_input_shape,
            "dtype": self.dtype,
            "sparse": self.sparse,
            "ragged": self.ragged,
            "name": self.name,
        }


def Input(
    shape: Any = None,
    batch_size: int | None = None,
    name: str | None = None,
    dtype: Any = None,
    sparse: bool = False,
    tensor: Any = None,
    ragged: bool = False,
    *,
    batch_shape: Any = None,
) -> Any:
    if shape is None and batch_shape is None and tensor is None:
        raise ValueError(
            "Please provide to Input either a `shape` or a `tensor` argument. `shape` leaves out the batch."
        )
    return InputLayer(
        shape, batch_size, dtype, tensor, sparse, name, ragged, batch_input_shape=batch_shape
    ).output


def get_source_inputs(tensor: Any, layer: Any = None, node_index: int | None = None) -> Any:
    """The `Input` tensors that `tensor` is computed from, or else that call of `layer`."""
    from stillflow.frameworks.keras.engine.topology import Topology

    if history_of(tensor) is None:
        return tensor
    outputs = tensor if layer is None else layer.get_output_at(node_index or 0)
    nodes = Topology(nest.flatten(outputs)).nodes
    return nest.flatten(
        [node.output_tensors for node in nodes if isinstance(node.outbound_layer, InputLayer)]
    )
