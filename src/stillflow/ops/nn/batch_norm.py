"""Batch normalization as one op. Kernels see the input as a matrix with a column per channel."""

from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Dims, Shape
from stillflow.graph.basics import cast
from stillflow.graph.emit import emit, raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.nn import windows
from stillflow.ops.nn.numerics import as_rows, co_moments, column_sums, widened
from stillflow.ops.nn.windows import channels_last, in_layout

_FUSED = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_FUSED_GRADS = ("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")


def _image_and_vector(s: ShapeQuery, images: Any, vectors: Any) -> tuple[Dims, Dims]:
    """The one shape of the `images`, and of the `vectors` with an element per channel."""
    *leading, channels = windows.sizes_last(s.attrs, shapes.with_rank(shapes.merge(*images), 4))
    channels = shapes.merge_dims(channels, *(shapes.with_rank(vector, 1)[0] for vector in vectors))
    return windows.sizes_in_layout(s.attrs, (*leading, channels)), (channels,)


def _fused_shapes(s: ShapeQuery) -> list[Shape]:
    image, vector = _image_and_vector(
        s, s.shapes[:1], s.shapes[1:3] if s.attrs["is_training"] else s.shapes[1:]
    )
    return [image, vector, vector, vector, vector, ()]


@kernel(*_FUSED, shape=_fused_shapes)
def _fused(k: Kernel, x: Array, scale: Array, offset: Array, mean: Array, variance: Array) -> list[Array]:
    x = channels_last(k, widened(x))
    rows = as_rows(x)
    if k.attrs["is_training"]:
        if mean.size or variance.size:
            raise ValueError("mean and variance must be empty for training")
        count = len(rows)
        mean, variance = (total / count for total in co_moments(k, rows, rows))
        estimate = variance * (count / max(count - 1, 1))
    else:
        estimate = variance
    y = (rows - mean[None]) * (scale / k.xp.sqrt(variance + k.attrs["epsilon"]))[None] + offset[None]
    outputs = [in_layout(k, y.reshape(x.shape)), mean, estimate, mean, variance, np.float32(0)]
    return outputs[: len(k.op.outputs)]


@gradient(*_FUSED)
def _fused_gradient(op: Operation, grad: Tensor, *_: Any) -> list[Tensor | None]:
    """As in TensorFlow, nothing flows back from the statistics, or to them."""
    statistics = op.outputs[3:5] if op.attrs["is_training"] else op.inputs[3:5]
    attrs = {name: op.attrs[name] for name in ("epsilon", "data_format", "is_training")}
    grad_type = _FUSED_GRADS[_FUSED.index(op.type)]
    grads = emit(grad_type, grad, *op.inputs[:2], *statistics, *op.outputs[5:], **attrs)
    return [*grads[:3], None, None]


def _fused_grad_shapes(s: ShapeQuery) -> list[Shape]:
    image, vector = _image_and_vector(s, s.shapes[:2], s.shapes[2:5])
    unused = (0,) if s.attrs["is_training"] else vector
    return [image, vector, vector, unused, unused]


@kernel(*_FUSED_GRADS, shape=_fused_grad_shapes)
def _fused_grad(k: Kernel, grad: Array, x: Array, scale: Array, *statistics: Array) -> list[Array]:
    mean, variance = statistics[:2]
    x = channels_last(k, widened(x))
    grads = as_rows(channels_last(k, widened(grad)))
    inverse = 1 / k.xp.sqrt(variance + k.attrs["epsilon"])
    by_offset, by_scale = co_moments(k, grads, as_rows(x), mean)
    # The statistics of an empty batch are NaN, but its gradients are zero.
    by_scale = by_scale * inverse if len(grads) else by_offset
    if k.attrs["is_training"]:
        count, centered = len(grads), as_rows(x) - mean[None]
        grads = grads - (by_offset / count)[None] - centered * (by_scale * inverse / count)[None]
    by_x = (grads * (scale * inverse)[None]).reshape(x.shape)
    unused = np.zeros(0 if k.attrs["is_training"] else scale.shape, scale.dtype)
    return [in_layout(k, by_x), by_scale, by_offset, unused, unused]


@gradient(*_FUSED_GRADS)
def _fused_grad_gradient(op: Operation, *grads: Tensor) -> list[Tensor | None]:
    """In training, the saved statistics count as functions of x."""
    first = windows.channel_axis(op.attrs) == 1
    axes, per_channel = ([0, 2, 3], [-1, 1, 1]) if first else ([0, 1, 2], [-1])
    dtype, training = op.inputs[2].dtype, op.attrs["is_training"]
    incoming, x, x_weight = (cast(image, dtype) for image in (*op.inputs[:2], grads[0]))
    scale, mean, variance, scale_weight, offset_weight = (
        raw.Reshape(vector, per_channel) for vector in (*op.inputs[2:5], *grads[1:3])
    )

    def average(value: Tensor) -> Tensor:
        return raw.Mean(value, axes, keep_dims=True)

    if training:
        mean = average(x)
        variance = average(raw.SquaredDifference(x, mean))
    inverse = raw.Rsqrt(variance + op.attrs["epsilon"])
    normal = (x - mean) * inverse

    def through_normal(value: Tensor) -> Tensor:
        """Multiplies by the Jacobian of `normal` in x, which is symmetric."""
        return inverse * (value - average(value) - normal * average(value * normal) if training else value)

    by_incoming = scale * through_normal(x_weight) + scale_weight * normal + offset_weight
    scale_terms = x_weight * through_normal(incoming)
    by_x = through_normal(scale_weight * incoming)
    if training:
        crossed = x_weight * average(incoming * normal) + incoming * average(x_weight * normal)
        by_x -= scale * inverse * (through_normal(crossed) + normal * average(scale_terms))
    by_images = [cast(image, op.inputs[1].dtype) for image in (by_incoming, by_x)]
    return [*by_images, raw.Sum(scale_terms, axes), *[None] * (len(op.inputs) - 3)]


def _global_shape(s: ShapeQuery) -> Shape:
    return _image_and_vector(s, s.shapes[:1], s.shapes[1:])[0]


def _global_factors(k: Kernel, variance: Array, gamma: Array) -> tuple[Array, Array]:
    """The inverse deviation, and the same with the scale applied if the op has one."""
    inverse = 1 / k.xp.sqrt(variance + k.attrs["variance_epsilon"])
    return inverse, inverse * gamma if k.attrs["scale_after_normalization"] else inverse


@kernel("BatchNormWithGlobalNormalization", shape=_global_shape)
def _global(k: Kernel, x: Array, mean: Array, variance: Array, beta: Array, gamma: Array) -> Array:
    _, factor = _global_factors(k, variance, gamma)
    return ((as_rows(x) - mean[None]) * factor[None] + beta[None]).reshape(x.shape)


@gradient("BatchNormWithGlobalNormalization")
def _global_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, ...]:
    x, mean, variance, _, gamma = op.inputs
    attrs = {name: op.attrs[name] for name in ("variance_epsilon", "scale_after_normalization")}
    return raw.BatchNormWithGlobalNormalizationGrad(x, mean, variance, gamma, grad, **attrs)


def _global_grad_shapes(s: ShapeQuery) -> list[Shape]:
    image, vector = _image_and_vector(s, (s.shapes[0], s.shapes[4]), s.shapes[1:4])
    return [image, vector, vector, vector, vector]


@kernel("BatchNormWithGlobalNormalizationGrad", shape=_global_grad_shapes)
def _global_grad(k: Kernel, x: Array, mean: Array, variance: Array, gamma: Array, grad: Array) -> list[Array]:
    inverse, factor = _global_factors(k, variance, gamma)
    grads = as_rows(grad)
    total, moment = column_sums(k, grads), column_sums(k, grads * (as_rows(x) - mean[None]))
    by_gamma = moment * inverse if k.attrs["scale_after_normalization"] else k.xp.zeros_like(gamma)
    by_variance = -0.5 * moment * factor * inverse * inverse
    return [(grads * factor[None]).reshape(x.shape), -total * factor, by_variance, total, by_gamma]
