"""The inputs of an exported model: the placeholders that clients feed, and the features made from them."""

import collections
from collections.abc import Callable, Mapping
from typing import Any, Self

from stillflow.api.parsing.examples import parse_example
from stillflow.api.placeholders import placeholder
from stillflow.base import dtypes
from stillflow.graph.composite import Composite
from stillflow.graph.tensor import Tensor

_Receiver = collections.namedtuple("_Receiver", "features receiver_tensors receiver_tensors_alternatives")


def _named(what: str, tensors: Any, default_key: str) -> dict[Any, Any]:
    if tensors is None:
        raise ValueError(f"{what}s must be defined.")
    tensors = tensors if isinstance(tensors, dict) else {default_key: tensors}
    for key, tensor in tensors.items():
        if not isinstance(tensor, (Tensor, Composite)):
            raise ValueError(f"{what} {key} must be a Tensor or SparseTensor, not {tensor!r}.")
    return tensors


def _receivers(tensors: Any, alternatives: Any) -> tuple[Any, Any]:
    if alternatives is not None:
        if not isinstance(alternatives, dict):
            raise ValueError(f"receiver_tensors_alternatives must be a dict: {alternatives!r}.")
        alternatives = {key: _named("receiver_tensor", each, "input") for key, each in alternatives.items()}
    return _named("receiver_tensor", tensors, "input"), alternatives


class ServingInputReceiver(_Receiver):
    def __new__(cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None) -> Self:
        receivers = _receivers(receiver_tensors, receiver_tensors_alternatives)
        return super().__new__(cls, _named("feature", features, "feature"), *receivers)


class TensorServingInputReceiver(_Receiver):
    """For a model function whose features are one tensor and not a dict."""

    def __new__(cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None) -> Self:
        _named("feature", {"feature": features}, "feature")
        return super().__new__(cls, features, *_receivers(receiver_tensors, receiver_tensors_alternatives))


def build_parsing_serving_input_receiver_fn(
    feature_spec: Mapping[str, Any], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    def serving_input_receiver_fn() -> ServingInputReceiver:
        examples = placeholder(dtypes.string, [default_batch_size], "input_example_tensor")
        return ServingInputReceiver(parse_example(examples, feature_spec), {"examples": examples})

    return serving_input_receiver_fn


def build_raw_serving_input_receiver_fn(
    features: Mapping[str, Tensor], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """The given tensors are only patterns for new placeholders."""

    def serving_input_receiver_fn() -> ServingInputReceiver:
        fed = {
            key: placeholder(like.dtype, [default_batch_size, *like.shape.as_list()[1:]], like.op.name)
            for key, like in features.items()
        }
        return ServingInputReceiver(fed, dict(fed))

    return serving_input_receiver_fn
