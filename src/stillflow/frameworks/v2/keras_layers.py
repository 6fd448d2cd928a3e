"""The Keras layers whose defaults or behaviour version 2 changed."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from stillflow.frameworks.keras.recurrent import cells, fronts
from stillflow.frameworks.layers import batch_norm

Kind = TypeVar("Kind", bound=type)
_SMOOTH_GATES = {"recurrent_activation": "sigmoid", "implementation": 2}


def _with_defaults(time_major_before: str | None = None, **defaults: Any) -> Callable[[Kind], Kind]:
    """Gives a class the constructor of its base, with these defaults."""

    def decorate(layer: Kind) -> Kind:
        construct = layer.__init__  # type: ignore[misc]
        inherited = inspect.signature(construct).parameters
        parameters = [x.replace(default=defaults.get(name, x.default)) for name, x in inherited.items()]
        if time_major_before is not None:
            added = inspect.Parameter("time_major", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=False)
            parameters.insert(list(inherited).index(time_major_before), added)
        signature = inspect.Signature(parameters)

        def __init__(*args: Any, **kwargs: Any) -> None:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            construct(bound.arguments.pop("self"), **bound.arguments.pop("kwargs"), **bound.arguments)

        __init__.__signature__ = signature  # type: ignore[attr-defined]
        layer.__init__ = __init__  # type: ignore[misc]
        return layer

    return decorate


@_with_defaults(None, **_SMOOTH_GATES)
class LSTMCell(cells.LSTMCell): ...


@_with_defaults(None, **_SMOOTH_GATES, reset_after=True)
class GRUCell(cells.GRUCell): ...


@_with_defaults("unroll", **_SMOOTH_GATES)
class LSTM(fronts.LSTM): ...


@_with_defaults("reset_after", **_SMOOTH_GATES, reset_after=True)
class GRU(fronts.GRU): ...


class BatchNormalization(batch_norm.BatchNormalization):
    """A frozen layer uses its running statistics even in training."""

    def call(self, inputs: Any, training: Any = None) -> Any:
        return super().call(inputs, training if self.trainable else False)
