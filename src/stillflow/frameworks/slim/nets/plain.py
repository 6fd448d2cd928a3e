"""AlexNet, OverFeat and VGG: one chain of convolutions and pools, then three convolutions as a classifier."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stillflow.api.array.shape import squeeze
from stillflow.api.nn.activations import relu
from stillflow.api.variables.initializers import Constant, TruncatedNormal, Zeros
from stillflow.api.variables.scope import variable_scope
from stillflow.frameworks.slim.arg_scopes import Scope, arg_scope
from stillflow.frameworks.slim.named_outputs import convert_collection_to_dict
from stillflow.frameworks.slim.nets.common import for_images_of, with_defaults
from stillflow.frameworks.slim.regularizers import l2_regularizer
from stillflow.frameworks.slim.unweighted import dropout, max_pool2d, repeat
from stillflow.frameworks.slim.weighted import conv2d, fully_connected


class _Design(NamedTuple):
    features: Callable[[Any], Any]
    first_dense: tuple[int, int]
    """The depth and kernel size of fc6."""
    small_weights: bool = False
    """Whether the classifier has initializers of its own."""


def _five_convolutions(depths: tuple[int, ...], pool_size: int, **second: Any) -> Callable[[Any], Any]:
    def features(net: Any) -> Any:
        options = [{"stride": 4, "padding": "VALID"}, second, {}, {}, {}]
        for number, (depth, size, extra) in enumerate(zip(depths, (11, 5, 3, 3, 3), options), 1):
            net = conv2d(net, depth, size, scope=f"conv{number}", **extra)
            if number in (1, 2, 5):
                net = max_pool2d(net, pool_size, scope=f"pool{number}")
        return net

    return features


def _vgg(*repeats: int) -> _Design:
    def features(net: Any) -> Any:
        for number, (count, depth) in enumerate(zip(repeats, (64, 128, 256, 512, 512)), 1):
            net = repeat(net, count, conv2d, depth, 3, scope=f"conv{number}")
            net = max_pool2d(net, 2, scope=f"pool{number}")
        return net

    return _Design(features, (4096, 7))


def _network(name: str, image_size: int, design: _Design) -> Callable[..., Any]:
    @for_images_of(image_size)
    def network(
        inputs: Any,
        num_classes: int = 1000,
        is_training: Any = True,
        dropout_keep_prob: Any = 0.5,
        spatial_squeeze: bool = True,
        scope: Any = name,
    ) -> tuple[Any, dict[str, Any]]:
        hidden, last = {}, {}
        if design.small_weights:
            hidden = {"weights_initializer": TruncatedNormal(0.0, 0.005), "biases_initializer": Constant(0.1)}
            last = hidden | {"biases_initializer": Zeros()}
        with variable_scope(scope, name, [inputs]) as opened:
            collection = f"{opened.original_name_scope}_end_points"
            with arg_scope([conv2d, fully_connected, max_pool2d], outputs_collections=collection):
                net = conv2d(
                    design.features(inputs), *design.first_dense, padding="VALID", scope="fc6", **hidden
                )
                net = dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout6")
                net = conv2d(net, 4096, 1, scope="fc7", **hidden)
                net = dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout7")
                net = conv2d(net, num_classes, 1, activation_fn=None, normalizer_fn=None, scope="fc8", **last)
            end_points = convert_collection_to_dict(collection)
            if spatial_squeeze:
                net = end_points[f"{opened.name}/fc8"] = squeeze(net, [1, 2], "fc8/squeezed")
            return net, end_points

    network.__name__ = network.__qualname__ = name
    return network


alexnet_v2 = _network(
    "alexnet_v2", 224, _Design(_five_convolutions((64, 192, 384, 384, 256), 3), (4096, 5), True)
)
overfeat = _network(
    "overfeat",
    231,
    _Design(_five_convolutions((64, 256, 512, 1024, 1024), 2, padding="VALID"), (3072, 6), True),
)
vgg_a = _network("vgg_a", 224, _vgg(1, 1, 2, 2, 2))
vgg_16 = vgg_d = _network("vgg_16", 224, _vgg(2, 2, 3, 3, 3))
vgg_19 = vgg_e = _network("vgg_19", 224, _vgg(2, 2, 4, 4, 4))


def _defaults(weight_decay: Any, biases: Any, **pooling: Any) -> Scope:
    weighted = {
        "activation_fn": relu,
        "weights_regularizer": l2_regularizer(weight_decay),
        "biases_initializer": biases,
    }
    return with_defaults(
        ([conv2d, fully_connected], weighted), ([conv2d], {"padding": "SAME"}), ([max_pool2d], pooling)
    )


def alexnet_v2_arg_scope(weight_decay: Any = 0.0005) -> Scope:
    return _defaults(weight_decay, Constant(0.1), padding="VALID")


def overfeat_arg_scope(weight_decay: Any = 0.0005) -> Scope:
    return _defaults(weight_decay, Zeros(), padding="VALID")


def vgg_arg_scope(weight_decay: Any = 0.0005) -> Scope:
    return _defaults(weight_decay, Zeros())
