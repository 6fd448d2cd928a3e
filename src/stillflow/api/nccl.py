"""`tf.contrib.nccl`: reductions across towers."""

from collections.abc import Sequence
from typing import Any

from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def all_sum(tensors: Sequence[Any]) -> list[Tensor]:
    """NCCL's reduction: the sum, once for each tower."""
    total = raw.AddN(list(tensors))
    return [raw.Identity(total) for _ in tensors]
