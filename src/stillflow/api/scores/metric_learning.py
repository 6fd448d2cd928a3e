"""Losses that pull embeddings with one label together, and push the others apart."""

import math
from collections.abc import Sequence
from typing import Any

from stillflow.api.array.searching import where_v2
from stillflow.api.array.shape import reshape, shape
from stillflow.api.control_flow.actions import Print
from stillflow.api.math.casts import cast
from stillflow.api.math.products import matmul
from stillflow.api.math.reductions import reduce_any, reduce_max, reduce_mean, reduce_min, reduce_sum
from stillflow.api.nn.losses import softmax_cross_entropy_with_logits_v2
from stillflow.api.sparse.conversion import to_dense
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor, TensorLike


def _others(rows: Tensor) -> Tensor:
    """Which pairs of rows are not a row and itself."""
    places = raw.Range(0, shape(rows)[0], 1)
    return raw.NotEqual(places[:, None], places[None, :])


def _same_label(labels: TensorLike) -> Tensor:
    column = reshape(labels, [shape(labels)[0], 1])
    return raw.Equal(column, reshape(column, [1, -1]))


def pairwise_distance(feature: TensorLike, squared: bool = False) -> Tensor:
    rows = convert_to_tensor(feature)
    lengths = reduce_sum(raw.Square(rows), 1)
    squares = lengths[:, None] + lengths[None, :] - 2 * matmul(rows, rows, transpose_b=True)
    # Rounding can leave a square below zero, and the root has no gradient at zero.
    is_apart = (squares > 0) & _others(rows)
    safe = where_v2(is_apart, squares, raw.OnesLike(squares))
    return (safe if squared else raw.Sqrt(safe)) * cast(is_apart, rows.dtype.base_dtype)


def contrastive_loss(
    labels: TensorLike, embeddings_anchor: TensorLike, embeddings_positive: TensorLike, margin: Any = 1.0
) -> Tensor:
    """Hadsell, Chopra and LeCun, 2006. A label is 1 for a pair that is alike."""
    distance = raw.Sqrt(reduce_sum(raw.Square(raw.Sub(embeddings_anchor, embeddings_positive)), 1))
    alike = cast(labels, distance.dtype)
    losses = alike * raw.Square(distance) + (1 - alike) * raw.Square(raw.Relu(margin - distance))
    return reduce_mean(losses, name="contrastive_loss")


def triplet_semihard_loss(labels: TensorLike, embeddings: TensorLike, margin: Any = 1.0) -> Tensor:
    """Schroff et al., 2015. A pair's negative is the nearest beyond its positive, or else the farthest."""
    distance = pairwise_distance(embeddings, squared=True)
    is_same = _same_label(labels)
    # The axes are the anchor, the positive and the negative.
    candidates = distance[:, None, :]
    is_beyond = ~is_same[:, None, :] & (candidates > distance[:, :, None])
    nearest = reduce_min(where_v2(is_beyond, candidates, cast(math.inf, distance.dtype)), 2)
    farthest = reduce_max(distance * cast(~is_same, distance.dtype), 1, keepdims=True)
    negative = where_v2(reduce_any(is_beyond, 2), nearest, farthest)
    pairs = cast(is_same & _others(distance), distance.dtype)
    total = reduce_sum(raw.Relu(margin + distance - negative) * pairs)
    return raw.RealDiv(total, reduce_sum(pairs), name="triplet_semihard_loss")


def lifted_struct_loss(labels: TensorLike, embeddings: TensorLike, margin: Any = 1.0) -> Tensor:
    """Song et al., 2016. Each pair that is alike is held against the negatives of both of its members."""
    distance = pairwise_distance(embeddings)
    is_same = _same_label(labels)
    closeness = where_v2(is_same, cast(-math.inf, distance.dtype), margin - distance)
    # Each row's sum of exponentials is scaled by its largest term, so that far negatives do not vanish.
    peak = raw.StopGradient(raw.Maximum(reduce_max(closeness, 1), distance.dtype.min))
    sums = reduce_sum(raw.Exp(closeness - peak[:, None]), 1)
    pair_peak = raw.Maximum(peak[:, None], peak[None, :])
    scaled = sums[:, None] * raw.Exp(peak[:, None] - pair_peak)
    # A pair's sum holds its peak, so it is below 1 only if the batch has no negatives.
    pair_sums = scaled + raw.Transpose(scaled, [1, 0])
    bound = pair_peak + raw.Log(raw.Maximum(pair_sums, 0.5)) + distance
    pairs = cast(is_same & _others(distance), distance.dtype)
    total = reduce_sum(raw.Square(raw.Relu(bound)) * pairs)
    return raw.RealDiv(total, 2 * reduce_sum(pairs), name="liftedstruct_loss")


def _npairs(
    shared: Tensor, anchors: TensorLike, positives: TensorLike, reg_lambda: Any, print_losses: bool
) -> Tensor:
    """Sohn, 2016. `shared` says how much each anchor has in common with each positive."""
    similarity = matmul(anchors, positives, transpose_b=True)
    shared = cast(shared, similarity.dtype)
    targets = shared / reduce_sum(shared, 1, keepdims=True)
    entropy = reduce_mean(softmax_cross_entropy_with_logits_v2(targets, similarity))
    sizes = [reduce_mean(reduce_sum(raw.Square(rows), 1)) for rows in (anchors, positives)]
    penalty = (sizes[0] + sizes[1]) * reg_lambda / 4
    if print_losses:
        entropy = Print(entropy, ["cross entropy:", entropy, "l2loss:", penalty])
    return penalty + entropy


def npairs_loss(
    labels: TensorLike,
    embeddings_anchor: TensorLike,
    embeddings_positive: TensorLike,
    reg_lambda: Any = 0.002,
    print_losses: bool = False,
) -> Tensor:
    return _npairs(_same_label(labels), embeddings_anchor, embeddings_positive, reg_lambda, print_losses)


def npairs_loss_multilabel(
    sparse_labels: Sequence[Any],
    embeddings_anchor: TensorLike,
    embeddings_positive: TensorLike,
    reg_lambda: Any = 0.002,
    print_losses: bool = False,
) -> Tensor:
    """Each pair's labels are one sparse row, with a 1 for each class that it has."""
    classes = raw.Pack([reshape(cast(to_dense(row), "float32"), [-1]) for row in sparse_labels])
    shared = matmul(classes, classes, transpose_b=True)
    return _npairs(shared, embeddings_anchor, embeddings_positive, reg_lambda, print_losses)
