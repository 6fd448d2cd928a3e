"""The layers that are an RNN with a built-in cell, and take that cell's settings as their own."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from stillflow.api.version_2_calls import refuse_if_meant_for_version_2
from stillflow.base.signatures import parameter, set_constructor
from stillflow.frameworks.keras.recurrent import cudnn
from stillflow.frameworks.keras.recurrent.cells import GRUCell, LSTMCell, SimpleRNNCell
from stillflow.frameworks.keras.recurrent.layer import RNN
from stillflow.frameworks.layers import regularizers

Front = TypeVar("Front", bound="type[CellFront]")
_LOOP_OPTIONS = "return_sequences return_state go_backwards stateful"


class CellFront(RNN):
    _cell_class: Any
    _cell_settings: list[str]

    def __init__(self, **arguments: Any) -> None:
        if arguments.get("recurrent_activation") == "hard_sigmoid":
            refuse_if_meant_for_version_2(type(self).__name__, "its gates have other defaults than in 1.15")
        settings = {name: arguments.pop(name) for name in self._cell_settings}
        # Configs of standalone Keras have it for SimpleRNN too, where it never meant anything.
        arguments.pop("implementation", None)
        arguments["activity_regularizer"] = regularizers.get(arguments["activity_regularizer"])
        cell = self._cell_class(
            **settings, dtype=arguments.get("dtype"), trainable=arguments.get("trainable", True)
        )
        super().__init__(cell, **arguments)

    def __getattr__(self, name: str) -> Any:
        if "cell" in vars(self) and name in (*self._cell_settings, "kernel", "recurrent_kernel", "bias"):
            return getattr(self.cell, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _cell_config(self) -> dict[str, Any]:
        config = self.cell.get_config()
        settings = {name: config[name] for name in self._cell_settings}
        return settings | {"activity_regularizer": regularizers.serialize(self.activity_regularizer)}

    def adapted_weights(self, values: list[Any]) -> list[Any]:
        """Values that were saved from this kind of layer, or from its cuDNN or plain counterpart."""
        return cudnn.adapted_weights(self.cell, values)


def front_of(cell: type, options: str, before: str = "kwargs", without: str = "") -> Callable[[Front], Front]:
    """Gives a layer the parameters of `cell`, less those `without`, plus the `options` of the loop."""
    parameters = dict(inspect.signature(cell.__init__).parameters)  # type: ignore[misc]
    names = [name for name in parameters if name not in without.split()]
    settings = names[1:-1]
    for place, added, default in (
        ("kernel_constraint", "activity_regularizer", None),
        (before, options, False),
    ):
        names[names.index(place) : names.index(place)] = added.split()
        parameters |= {name: parameter(name, default) for name in added.split()}

    def decorate(layer: Front) -> Front:
        layer._cell_class, layer._cell_settings = getattr(layer, "_cell_class", cell), settings
        set_constructor(layer, (parameters[name] for name in names), CellFront.__init__)
        return layer

    return decorate


@front_of(SimpleRNNCell, f"{_LOOP_OPTIONS} unroll")
class SimpleRNN(CellFront, RNN): ...


@front_of(LSTMCell, f"{_LOOP_OPTIONS} unroll")
class LSTM(CellFront, RNN): ...


@front_of(GRUCell, f"{_LOOP_OPTIONS} unroll", before="reset_after")
class GRU(CellFront, RNN): ...


class _CuDNNFront(CellFront):
    def get_config(self) -> dict[str, Any]:
        return {name: value for name, value in super().get_config().items() if name != "unroll"}


_FIXED_BY_CUDNN = (
    "activation recurrent_activation use_bias dropout recurrent_dropout implementation reset_after"
)


@front_of(LSTMCell, _LOOP_OPTIONS, without=_FIXED_BY_CUDNN)
class CuDNNLSTM(_CuDNNFront):
    _cell_class = cudnn.CuDNNLSTMCell


@front_of(GRUCell, _LOOP_OPTIONS, without=_FIXED_BY_CUDNN)
class CuDNNGRU(_CuDNNFront):
    _cell_class = cudnn.CuDNNGRUCell
