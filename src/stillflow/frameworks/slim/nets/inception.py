"""Inception, versions 1 to 3."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from stillflow.api.array.joining import concat
from stillflow.api.array.shape import squeeze
from stillflow.api.variables.initializers import TruncatedNormal
from stillflow.api.variables.scope import variable_scope
from stillflow.frameworks.slim.arg_scopes import Scope, arg_scope
from stillflow.frameworks.slim.batch_norm import batch_norm
from stillflow.frameworks.slim.nets.common import for_images_of, normalized_convolutions, with_defaults
from stillflow.frameworks.slim.nets.inception_designs import V1, V2, V3, Mixed, Separable, Step
from stillflow.frameworks.slim.regularizers import l2_regularizer
from stillflow.frameworks.slim.unweighted import avg_pool2d, dropout, max_pool2d, softmax
from stillflow.frameworks.slim.weighted import conv2d, fully_connected, separable_conv2d
from stillflow.graph.keys import GraphKeys

Result = tuple[Any, dict[str, Any]]
Depth = Callable[[int], int]


def _thinned(min_depth: int, depth_multiplier: float) -> Depth:
    if depth_multiplier <= 0:
        raise ValueError(f"depth_multiplier is not greater than zero: {depth_multiplier}")
    return lambda depth: max(int(depth * depth_multiplier), min_depth)


def _initializer(stddev: float | None) -> dict[str, Any]:
    return {} if stddev is None else {"weights_initializer": TruncatedNormal(0.0, stddev)}


def _apply_step(step: Step, net: Any, depth: Depth) -> Any:
    options = {
        "stride": step.stride,
        "padding": step.padding,
        "scope": step.name,
        **_initializer(step.stddev),
    }
    if step.depth is None:
        return (max_pool2d if step.name.startswith("Max") else avg_pool2d)(net, step.window, **options)
    if isinstance(step, Separable):
        # The depthwise half spreads three colours over no more channels than come out.
        options["depth_multiplier"] = min(depth(step.depth) // 3, 8)
        return separable_conv2d(net, depth(step.depth), step.window, **options)
    return conv2d(net, depth(step.depth), step.window, **options)


def _apply(part: Any, net: Any, depth: Depth) -> Any:
    if isinstance(part, Step):
        return _apply_step(part, net, depth)
    if not isinstance(part, Mixed):
        return concat([_apply_step(step, net, depth) for step in part], 3)
    with variable_scope(part.name):
        results = []
        for index, branch in enumerate(part.branches):
            results.append(net)
            with variable_scope(f"Branch_{index}"):
                for step in branch:
                    results[-1] = _apply(step, results[-1], depth)
        return concat(results, 3)


def _base(version: int, inputs: Any, final_endpoint: str, depth: Depth, scope: Any) -> Result:
    design: Any = (V1, V2, V3)[version - 1]
    names = [part.name for part in design]
    if final_endpoint not in names:
        raise ValueError(f"Unknown final endpoint {final_endpoint}. The end points are {', '.join(names)}.")
    net, end_points = inputs, {}
    with variable_scope(scope, f"InceptionV{version}", [inputs]):
        for part in design[: names.index(final_endpoint) + 1]:
            net = end_points[part.name] = _apply(part, net, depth)
    return net, end_points


def inception_v1_base(inputs: Any, final_endpoint: str = "Mixed_5c", scope: Any = "InceptionV1") -> Result:
    with arg_scope([conv2d], **_initializer(0.01)):
        return _base(1, inputs, final_endpoint, int, scope)


def inception_v2_base(
    inputs: Any,
    final_endpoint: str = "Mixed_5c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: Any = None,
) -> Result:
    return _base(2, inputs, final_endpoint, _thinned(min_depth, depth_multiplier), scope)


def inception_v3_base(
    inputs: Any,
    final_endpoint: str = "Mixed_7c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: Any = None,
) -> Result:
    return _base(3, inputs, final_endpoint, _thinned(min_depth, depth_multiplier), scope)


@contextlib.contextmanager
def _opened(version: int, inputs: Any, is_training: Any, reuse: Any, scope: Any) -> Iterator[Any]:
    with (
        variable_scope(scope, f"InceptionV{version}", [inputs], reuse=reuse) as opened,
        arg_scope([batch_norm, dropout], is_training=is_training),
    ):
        yield opened


def _fitted(prefix: str, net: Any, largest: int) -> tuple[list[int], str]:
    """A window no larger than the features, and the name of the layer that has it."""
    sides = net.shape.as_list()[1:3]
    window = [largest] * 2 if None in sides else [min(side, largest) for side in sides]
    return window, f"{prefix}_{window[0]}x{window[1]}"


def _logits(
    net: Any, num_classes: int, spatial_squeeze: bool, scope: str, stddev: float | None = None
) -> Any:
    net = conv2d(
        net, num_classes, 1, activation_fn=None, normalizer_fn=None, scope=scope, **_initializer(stddev)
    )
    return squeeze(net, [1, 2], "SpatialSqueeze") if spatial_squeeze else net


def _auxiliary_logits(net: Any, depth: Depth, num_classes: int, spatial_squeeze: bool) -> Any:
    with variable_scope("AuxLogits"):
        for step in (Step("AvgPool_1a_5x5", None, 3, "VALID"), Step("Conv2d_1b_1x1", 128)):
            net = _apply_step(step, net, depth)
        net = _apply_step(Step(_fitted("Conv2d_2a", net, 5)[1], 768, 1, "VALID", 0.01), net, depth)
        return _logits(net, num_classes, spatial_squeeze, "Conv2d_2b_1x1", 0.001)


@for_images_of(224)
def inception_v1(
    inputs: Any,
    num_classes: int = 1000,
    is_training: Any = True,
    dropout_keep_prob: Any = 0.8,
    prediction_fn: Any = softmax,
    spatial_squeeze: bool = True,
    reuse: Any = None,
    scope: Any = "InceptionV1",
) -> Result:
    with _opened(1, inputs, is_training, reuse, scope) as opened:
        net, end_points = inception_v1_base(inputs, scope=opened)
        with variable_scope("Logits"):
            net = dropout(
                avg_pool2d(net, 7, stride=1, scope="MaxPool_0a_7x7"), dropout_keep_prob, scope="Dropout_0b"
            )
            logits = _logits(net, num_classes, spatial_squeeze, "Conv2d_0c_1x1")
            return logits, end_points | {
                "Logits": logits,
                "Predictions": prediction_fn(logits, scope="Predictions"),
            }


def _classifier(version: int, image_size: int, final_endpoint: str, pool_size: int) -> Callable[..., Result]:
    @for_images_of(image_size)
    def inception(
        inputs: Any,
        num_classes: int = 1000,
        is_training: Any = True,
        dropout_keep_prob: Any = 0.8,
        min_depth: int = 16,
        depth_multiplier: float = 1.0,
        prediction_fn: Any = softmax,
        spatial_squeeze: bool = True,
        reuse: Any = None,
        scope: Any = f"InceptionV{version}",
    ) -> Result:
        depth = _thinned(min_depth, depth_multiplier)
        with _opened(version, inputs, is_training, reuse, scope) as opened:
            net, end_points = _base(version, inputs, final_endpoint, depth, opened)
            if version == 3:
                end_points["AuxLogits"] = _auxiliary_logits(
                    end_points["Mixed_6e"], depth, num_classes, spatial_squeeze
                )
            with variable_scope("Logits"):
                window, name = _fitted("AvgPool_1a", net, pool_size)
                net = dropout(
                    avg_pool2d(net, window, padding="VALID", scope=name),
                    dropout_keep_prob,
                    scope="Dropout_1b",
                )
                if version == 3:
                    end_points["PreLogits"] = net
                logits = _logits(net, num_classes, spatial_squeeze, "Conv2d_1c_1x1")
            return logits, end_points | {
                "Logits": logits,
                "Predictions": prediction_fn(logits, scope="Predictions"),
            }

    inception.__name__ = inception.__qualname__ = f"inception_v{version}"
    return inception


inception_v2 = _classifier(2, 224, "Mixed_5c", 7)
inception_v3 = _classifier(3, 299, "Mixed_7c", 8)


def _defaults(weight_decay: Any, normalization: Any) -> Scope:
    dense = {"weights_regularizer": l2_regularizer(weight_decay)}
    return with_defaults(normalized_convolutions(weight_decay, normalization), ([fully_connected], dense))


def inception_v3_arg_scope(
    weight_decay: Any = 0.00004,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: Any = 0.9997,
    batch_norm_epsilon: float = 0.001,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    use_fused_batchnorm: bool = True,
) -> Scope:
    normalization = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "updates_collections": updates_collections,
        "fused": use_fused_batchnorm,
        "variables_collections": {
            name: [batch_norm_var_collection] for name in ("moving_mean", "moving_variance")
        },
    }
    return _defaults(weight_decay, normalization)


def inception_v2_arg_scope(
    weight_decay: Any = 0.00004, batch_norm_var_collection: str = "moving_vars"
) -> Scope:
    return inception_v3_arg_scope(weight_decay, batch_norm_var_collection)


def inception_v1_arg_scope(
    weight_decay: Any = 0.00004, use_batch_norm: bool = True, batch_norm_var_collection: str = "moving_vars"
) -> Scope:
    if use_batch_norm:
        return inception_v3_arg_scope(weight_decay, batch_norm_var_collection)
    return _defaults(weight_decay, None)
