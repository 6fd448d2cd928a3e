"""Sparsemax (Martins and Astudillo, 2016): the projection of each row of logits onto the simplex."""

from typing import Any

from stillflow.api.array.creation import ones_like
from stillflow.api.array.searching import sort
from stillflow.api.math.arithmetic import maximum
from stillflow.api.math.reductions import cumsum, reduce_max, reduce_sum
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.graph import graph_of
from stillflow.graph.tensor import Tensor


def sparsemax(logits: Any, name: str | None = None) -> Tensor:
    with graph_of([logits]).name_scope(name or "sparsemax"):
        logits = convert_to_tensor(logits, name="logits")
        # Each number of leading logits proposes a threshold, and the true one is the highest.
        leading = cumsum(sort(logits, direction="DESCENDING"), axis=1)
        threshold = reduce_max((leading - 1) / cumsum(ones_like(logits), axis=1), 1, keepdims=True)
        return maximum(logits - threshold, 0)


def sparsemax_loss(logits: Any, sparsemax: Any, labels: Any, name: str | None = None) -> Tensor:
    with graph_of([logits, sparsemax, labels]).name_scope(name or "sparsemax_loss"):
        logits, found, wanted = (convert_to_tensor(value) for value in (logits, sparsemax, labels))
        return reduce_sum(found * (logits - found / 2) - wanted * (logits - wanted / 2), 1)
