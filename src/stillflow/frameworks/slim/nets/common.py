"""What the networks share."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from stillflow.api.nn.activations import relu
from stillflow.frameworks.slim.arg_scopes import Scope, arg_scope
from stillflow.frameworks.slim.batch_norm import batch_norm
from stillflow.frameworks.slim.initializers import variance_scaling_initializer
from stillflow.frameworks.slim.regularizers import l2_regularizer
from stillflow.frameworks.slim.weighted import conv2d

Network = TypeVar("Network", bound=Callable[..., Any])


def with_defaults(*rules: tuple[list[Any], dict[str, Any]]) -> Scope:
    """The scope in force, with the defaults of each rule for its functions."""
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(arg_scope(functions, **defaults)) for functions, defaults in rules][-1]


def normalized_convolutions(weight_decay: Any, batch_norm_params: Any) -> tuple[list[Any], dict[str, Any]]:
    """A rule for `with_defaults`. Without parameters, the convolutions have biases instead."""
    return [conv2d], {
        "weights_regularizer": l2_regularizer(weight_decay),
        "weights_initializer": variance_scaling_initializer(),
        "activation_fn": relu,
        "normalizer_fn": batch_norm if batch_norm_params else None,
        "normalizer_params": batch_norm_params,
    }


def for_images_of(size: int) -> Callable[[Network], Network]:
    def mark(network: Any) -> Any:
        network.default_image_size = size
        return network

    return mark
