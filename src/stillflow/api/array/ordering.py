"""Reordering axes and elements."""

from typing import Any

import numpy as np

from stillflow.api.array.joining import concat
from stillflow.base import shapes
from stillflow.base.arguments import renamed
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def transpose(a: Any, perm: Any = None, name: str | None = "transpose", conjugate: bool = False) -> Tensor:
    with name_scope(name, "transpose", [a]) as scope:
        a = convert_to_tensor(a, name="a")
        if perm is None and a.static_shape is None:
            rank = raw.Rank(a)
            perm = (rank - 1) - raw.Range(0, rank, 1)
        elif perm is None:
            perm = np.arange(a.shape.rank, dtype=np.int32)[::-1]
        return (raw.ConjugateTranspose if conjugate and a.dtype.is_complex else raw.Transpose)(
            a, perm, name=scope
        )


def matrix_transpose(a: Any, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    with name_scope(name, "matrix_transpose", [a]):
        a = convert_to_tensor(a, name="a")
        if (shape := shapes.with_rank_at_least(a.static_shape, 2)) is not None:
            order: Any = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        else:
            rank = raw.Rank(a)
            order = concat([raw.Range(0, rank - 2, 1), [rank - 1, rank - 2]], 0)
        return transpose(a, order, conjugate=conjugate)


def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    return raw.InvertPermutation(x, name=name)


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    return raw.ReverseV2(tensor, axis, name=name)


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    seq_axis = renamed("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch_axis = renamed("batch_axis", batch_axis, "batch_dim", batch_dim)
    return raw.ReverseSequence(input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis, name=name)


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    return raw.Roll(input, shift, axis, name=name)
