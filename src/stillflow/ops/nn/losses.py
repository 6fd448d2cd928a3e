"""Softmax, the cross-entropies built on it, and the L2 loss."""

import numpy as np

from stillflow.base import shapes
from stillflow.base.facts import LabelOutOfRange
from stillflow.base.shapes import Shape
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_value
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery, scalar
from stillflow.graph.tensor import Tensor
from stillflow.ops.nn.numerics import widened


def _logits_shape(s: ShapeQuery) -> Shape:
    return shapes.with_rank_at_least(s.shapes[0], 1)


def _exponentials(k: Kernel, logits: Array) -> tuple[Array, Array, Array]:
    """The logits shifted so that none overflows, their exponentials, and each row's sum of those."""
    logits = widened(logits)
    shifted = logits - logits.max(axis=-1, keepdims=True, initial=-np.inf)
    powers = k.xp.exp(shifted)
    return shifted, powers, powers.sum(axis=-1, keepdims=True)


@kernel("Softmax", shape=_logits_shape)
def _softmax(k: Kernel, logits: Array) -> Array:
    _, powers, total = _exponentials(k, logits)
    return powers / total


def _row_sums(x: Tensor) -> Tensor:
    return raw.Sum(x, -1, keep_dims=True)


def _through_softmax(grad: Tensor, probabilities: Tensor) -> Tensor:
    return (grad - _row_sums(grad * probabilities)) * probabilities


@gradient("Softmax")
def _softmax_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    return [_through_softmax(grad, op.outputs[0])]


@kernel("LogSoftmax", shape=_logits_shape)
def _log_softmax(k: Kernel, logits: Array) -> Array:
    shifted, _, total = _exponentials(k, logits)
    return shifted - k.xp.log(total)


@gradient("LogSoftmax")
def _log_softmax_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    return [grad - _row_sums(grad) * raw.Exp(op.outputs[0])]


def _cross_entropy_shapes(s: ShapeQuery) -> list[Shape]:
    both = shapes.with_rank(shapes.broadcast(s.shapes[0], s.shapes[1]), 2)
    return [both[:1], both]


@kernel("SoftmaxCrossEntropyWithLogits", shape=_cross_entropy_shapes)
def _cross_entropy(k: Kernel, logits: Array, labels: Array) -> tuple[Array, Array]:
    logits, labels = k.xp.broadcast_arrays(logits, widened(labels))
    shifted, powers, total = _exponentials(k, logits)
    return (labels * (k.xp.log(total) - shifted)).sum(axis=1), powers / total - labels


def _sparse_cross_entropy_shapes(s: ShapeQuery) -> list[Shape]:
    batch, classes = shapes.with_rank(s.shapes[0], 2)
    batch = shapes.merge_dims(batch, *shapes.with_rank(s.shapes[1], 1))
    return [(batch,), (batch, classes)]


@kernel("SparseSoftmaxCrossEntropyWithLogits", shape=_sparse_cross_entropy_shapes)
def _sparse_cross_entropy(k: Kernel, logits: Array, labels: Array) -> tuple[Array, Array]:
    classes = logits.shape[1]
    if classes == 0:
        raise ValueError(f"Must have at least one class, but got logits shape {shapes.show(logits.shape)}")
    valid = (labels >= 0) & (labels < classes)
    k.check(
        valid,
        lambda: (
            f"Received a label value of {labels[np.argmin(valid)]} which is outside the valid range of "
            f"[0, {classes}). It is label {np.argmin(valid)} of the batch."
        ),
        fact=LabelOutOfRange(classes),
    )
    shifted, powers, total = _exponentials(k, logits)
    columns = labels[:, None]
    loss = k.xp.log(total) - k.xp.take_along_axis(shifted, columns, axis=1)
    is_label = columns == k.xp.arange(classes, dtype=labels.dtype)[None]
    return loss[:, 0], powers / total - is_label.astype(powers.dtype)


def _is_zero(grad: Tensor | None) -> bool:
    """Whether `grad` is what backpropagation supplies for an output that nothing uses."""
    if grad is None or grad.op.type == "ZerosLike":
        return True
    value = constant_value(grad.op.inputs[1]) if grad.op.type == "Fill" else None
    return value is not None and not value.any()


@gradient("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits")
def _cross_entropy_gradient(op: Operation, loss_grad: Tensor, backprop_grad: Tensor) -> list[Tensor | None]:
    logits, labels = op.inputs
    weights = raw.ExpandDims(loss_grad, -1)
    by_logits = weights * op.outputs[1]
    if not _is_zero(backprop_grad):
        by_logits += _through_softmax(backprop_grad, raw.Softmax(logits))
    return [by_logits, weights * -raw.LogSoftmax(logits) if labels.dtype.is_floating else None]


@kernel("L2Loss", shape=scalar)
def _l2_loss(k: Kernel, x: Array) -> Array:
    return k.xp.square(widened(x)).sum() / 2


@gradient("L2Loss")
def _l2_loss_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    return [op.inputs[0] * grad]
