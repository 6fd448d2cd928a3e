"""Connectionist temporal classification, and the edit distance that its results are judged by."""

from typing import Any

from stillflow.api.array.creation import zeros_like
from stillflow.api.array.gather import gather_nd, scatter_nd
from stillflow.api.array.joining import concat, stack
from stillflow.api.array.masks import sequence_mask
from stillflow.api.array.ordering import transpose
from stillflow.api.array.padding import pad
from stillflow.api.array.searching import where, where_v2
from stillflow.api.array.shape import shape
from stillflow.api.math.casts import cast
from stillflow.api.math.logic import equal, not_equal
from stillflow.api.math.reductions import cumsum, reduce_max, reduce_min, reduce_sum
from stillflow.api.math.sequences import range_
from stillflow.base import dtypes
from stillflow.base.arguments import renamed
from stillflow.diagnostics.silent.logits import check_logits
from stillflow.frameworks.recurrent.dense_ctc import dense_ctc_loss
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.sparse_tensor import SparseTensor, as_sparse_tensor, is_sparse
from stillflow.graph.tensor import Tensor


def ctc_loss(
    labels: Any,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
) -> Tensor:
    logits = renamed("logits", logits, "inputs", inputs)
    if isinstance(logits, SparseTensor):  # Before 1.0 the logits came first.
        labels, logits = logits, labels
    if not isinstance(labels, SparseTensor):
        raise TypeError(f"Expected labels (first argument) to be a SparseTensor, but got {labels!r}.")
    check_logits(logits, "softmax")
    return raw.CTCLoss(
        logits if time_major else transpose(logits, [1, 0, 2]),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )[0]


def ctc_loss_v2(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: int | None = None,
    name: str | None = None,
) -> Tensor:
    sparse = isinstance(labels, SparseTensor)
    if sparse and blank_index is None:
        raise ValueError("blank_index must be given when using SparseTensor labels.")
    with name_scope(name, "ctc_loss_v2", [logits]):
        logits, lengths = convert_to_tensor(logits), cast(logit_length, dtypes.int32)
        logits = logits if logits_time_major else transpose(logits, [1, 0, 2])
        blank = (blank_index or 0) % shape(logits)[2]
        if not sparse:
            labels, counts = cast(labels, dtypes.int32), cast(label_length, dtypes.int32)
            return dense_ctc_loss(labels, logits, counts, lengths, blank)
        logits = concat([logits[..., :blank], logits[..., blank + 1 :], logits[..., blank : blank + 1]], 2)
        ids = cast(labels.values, dtypes.int32)
        return ctc_loss(labels.with_values(ids - cast(ids >= blank, dtypes.int32)), logits, lengths)


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    *parts, scores = raw.CTCGreedyDecoder(inputs, sequence_length, merge_repeated=merge_repeated)
    return [SparseTensor(*parts)], scores


def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    *parts, scores = raw.CTCBeamSearchDecoder(
        inputs, sequence_length, beam_width=beam_width, top_paths=top_paths, merge_repeated=merge_repeated
    )
    return [SparseTensor(*path) for path in zip(*parts)], scores


def ctc_beam_search_decoder_v2(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, merge_repeated=False)


def _packed_left(rows: Tensor, kept: Tensor, width: Any) -> Tensor:
    """The kept elements of each row, followed by zeros."""
    indices = cast(where(kept), dtypes.int32)
    columns = gather_nd(cumsum(cast(kept, dtypes.int32), axis=1, exclusive=True), indices)
    return scatter_nd(stack([indices[:, 0], columns], 1), gather_nd(rows, indices), [shape(rows)[0], width])


def collapse_repeated(labels: Any, seq_length: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    with name_scope(name, "collapse_repeated_labels", [labels, seq_length]):
        labels, seq_length = convert_to_tensor(labels), convert_to_tensor(seq_length)
        changes = pad(not_equal(labels[:, 1:], labels[:, :-1]), [[0, 0], [1, 0]], constant_values=True)
        kept = changes & sequence_mask(seq_length, shape(labels)[1])
        lengths = reduce_sum(cast(kept, dtypes.int32), 1)
        return _packed_left(labels, kept, reduce_max(lengths)), cast(lengths, seq_length.dtype)


def ctc_unique_labels(labels: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    with name_scope(name, "ctc_unique_labels", [labels]):
        labels = cast(labels, dtypes.int64)
        width = shape(labels)[1]
        positions = range_(width) + zeros_like(labels, dtypes.int32)
        same = equal(labels[:, :, None], labels[:, None])
        first_seen = reduce_min(where_v2(same, positions[:, None], width), 2)
        is_new = equal(first_seen, positions)
        places = reduce_sum(cast(is_new[:, None] & (positions[:, None] < first_seen[..., None]), "int32"), 2)
        return _packed_left(labels, is_new, width), places


def edit_distance(hypothesis: Any, truth: Any, normalize: bool = True, name: str = "edit_distance") -> Tensor:
    for role, value in (("Hypothesis", hypothesis), ("Truth", truth)):
        if not is_sparse(value):
            raise TypeError(f"{role} must be a SparseTensor, not {value!r}.")
    parts = as_sparse_tensor(hypothesis).components() + as_sparse_tensor(truth).components()
    return raw.EditDistance(*parts, normalize=normalize, name=name)
