"""Embedding ids as a sequence, or as a bag of words."""

from typing import Any

from stillflow.api.array.joining import concat
from stillflow.api.array.shape import shape
from stillflow.api.embedding import embedding_lookup
from stillflow.api.math.casts import cast
from stillflow.api.math.reductions import reduce_mean
from stillflow.api.math.segments import segment_mean
from stillflow.api.sparse.layout import fill_empty_rows
from stillflow.api.variables.scope import variable_scope
from stillflow.base import dtypes
from stillflow.frameworks.slim.unweighted import dense_to_sparse
from stillflow.frameworks.slim.variables import model_variable
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.tensor import Tensor


def embedding_lookup_unique(
    params: Any, ids: Any, partition_strategy: str = "mod", name: str | None = None
) -> Tensor:
    """As `embedding_lookup`, but reads each row once."""
    with name_scope(name, "EmbeddingLookupUnique", [params, ids]):
        ids = convert_to_tensor(ids)
        distinct, positions = raw.Unique(raw.Reshape(ids, [-1]))
        rows = embedding_lookup(params, distinct, partition_strategy)
        outputs = raw.Reshape(raw.GatherV2(rows, positions, 0), concat([shape(ids), shape(rows)[1:]], 0))
        outputs.set_shape(ids.shape.concatenate(rows.shape[1:]))
        return outputs


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    if not (reuse or (vocab_size and embed_dim)):
        raise ValueError(
            "Must specify vocab size and embedding dimension when not reusing. "
            f"Got vocab_size={vocab_size} and embed_dim={embed_dim}"
        )
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = model_variable(
            "embeddings",
            [vocab_size, embed_dim],
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
        )
        return embedding_lookup_unique(table, ids) if unique else embedding_lookup(table, ids)


def bow_encoder(
    ids: Any,
    vocab_size: int,
    embed_dim: int,
    sparse_lookup: bool = True,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    """The mean embedding of each row of ids. A sparse lookup skips the id 0, unless a row has no other."""
    if isinstance(ids, SparseTensor) and not sparse_lookup:
        raise TypeError(f"ids are expected to be dense Tensor, got: {ids}")
    with variable_scope(scope, "bow_encoder", [ids], reuse=reuse) as opened:
        if sparse_lookup:
            rows = (ids if isinstance(ids, SparseTensor) else convert_to_tensor(ids)).shape[:1]
            ids, _ = fill_empty_rows(ids if isinstance(ids, SparseTensor) else dense_to_sparse(ids), 0)
        settings = initializer, regularizer, trainable, opened
        words = embed_sequence(ids.values if sparse_lookup else ids, vocab_size, embed_dim, False, *settings)
        if sparse_lookup:
            means = segment_mean(words, cast(ids.indices[:, 0], dtypes.int32))
            means.set_shape(rows.concatenate([embed_dim]))
            return means
        return reduce_mean(words, 1)
