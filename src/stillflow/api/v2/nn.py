"""Version 2's activations, statistics, embeddings and losses. Shards of a table hold runs of ids."""

from typing import Any

from stillflow.api import embedding
from stillflow.api.nn import activations, losses, normalization, ranking, sampling
from stillflow.api.sparse import embedding as sparse_embedding
from stillflow.graph.tensor import Tensor, TensorLike


def softmax(logits: TensorLike, axis: Any = None, name: str | None = None) -> Tensor:
    return activations.softmax(logits, axis, name)


def log_softmax(logits: TensorLike, axis: Any = None, name: str | None = None) -> Tensor:
    return activations.log_softmax(logits, axis, name)


def crelu(features: TensorLike, axis: int = -1, name: str | None = None) -> Tensor:
    return activations.crelu(features, name, axis)


def dropout(
    x: TensorLike, rate: TensorLike, noise_shape: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    return activations.dropout(x, noise_shape=noise_shape, seed=seed, name=name, rate=rate)


def in_top_k(targets: TensorLike, predictions: TensorLike, k: TensorLike, name: str | None = None) -> Tensor:
    return ranking.in_top_k(predictions, targets, k, name)


def l2_normalize(x: TensorLike, axis: Any = None, epsilon: float = 1e-12, name: str | None = None) -> Tensor:
    return normalization.l2_normalize(x, axis, epsilon, name)


def moments(
    x: TensorLike, axes: Any, shift: TensorLike = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, ...]:
    return normalization.moments(x, axes, shift, name, keepdims)


def weighted_moments(
    x: TensorLike, axes: Any, frequency_weights: TensorLike, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, ...]:
    return normalization.weighted_moments(x, axes, frequency_weights, name, keepdims)


def sufficient_statistics(
    x: TensorLike, axes: Any, shift: TensorLike = None, keepdims: bool = False, name: str | None = None
) -> tuple[Any, ...]:
    return normalization.sufficient_statistics(x, axes, shift, keepdims, name)


def batch_norm_with_global_normalization(
    input: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    beta: TensorLike,
    gamma: TensorLike,
    variance_epsilon: float,
    scale_after_normalization: bool,
    name: str | None = None,
) -> Tensor:
    return normalization.batch_norm_with_global_normalization(
        input, mean, variance, beta, gamma, variance_epsilon, scale_after_normalization, name
    )


def embedding_lookup(params: Any, ids: TensorLike, max_norm: Any = None, name: str | None = None) -> Tensor:
    return embedding.embedding_lookup(params, ids, "div", name, max_norm=max_norm)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: Any = None,
    name: str | None = None,
) -> Tensor:
    return sparse_embedding.embedding_lookup_sparse(
        params, sp_ids, sp_weights, "div", name, combiner, max_norm
    )


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str = "mean",
    default_id: int | None = None,
    max_norm: Any = None,
    name: str | None = None,
) -> Tensor:
    return sparse_embedding.safe_embedding_lookup_sparse(
        embedding_weights, sparse_ids, sparse_weights, combiner, default_id, name, "div", max_norm
    )


def sigmoid_cross_entropy_with_logits(
    labels: TensorLike = None, logits: TensorLike = None, name: str | None = None
) -> Tensor:
    return losses.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits, name=name)


def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: int = -1, name: str | None = None
) -> Tensor:
    """The gradient reaches the labels too."""
    return losses.softmax_cross_entropy_with_logits_v2(labels, logits, axis, name)


def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Tensor:
    return losses.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits, name=name)


def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike, name: str | None = None
) -> Tensor:
    return losses.weighted_cross_entropy_with_logits(labels, logits, pos_weight, name)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    name: str = "nce_loss",
) -> Tensor:
    return sampling.nce_loss(
        weights,
        biases,
        labels,
        inputs,
        num_sampled,
        num_classes,
        num_true,
        sampled_values,
        remove_accidental_hits,
        partition_strategy="div",
        name=name,
    )


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    seed: int | None = None,
    name: str = "sampled_softmax_loss",
) -> Tensor:
    return sampling.sampled_softmax_loss(
        weights,
        biases,
        labels,
        inputs,
        num_sampled,
        num_classes,
        num_true,
        sampled_values,
        remove_accidental_hits,
        partition_strategy="div",
        name=name,
        seed=seed,
    )
