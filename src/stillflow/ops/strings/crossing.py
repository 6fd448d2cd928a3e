"""Feature crosses: for each row, every choice of one value from each input."""

from collections.abc import Sequence

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel, check_indices
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.strings.elements import as_sparse, each, invalid, row_positions, sparse_shapes
from stillflow.ops.strings.hashing import MURMUR_SEED, combine_fingerprints, combine_hashes, fingerprints

_CROSSES = ("SparseCross", "SparseFeatureCross", "SparseFeatureCrossV2")
no_gradient(*_CROSSES)


def _cross_shapes(s: ShapeQuery) -> list[Shape]:
    return sparse_shapes(2)


def _columns(k: Kernel, inputs: Sequence[Array]) -> list[tuple[Array, Array]]:
    """Each input's values in row order, and how many each row has."""
    count = k.attrs["N"]
    columns = []
    for indices, values, shape in zip(*(inputs[at * count : (at + 1) * count] for at in range(3))):
        if shape.shape != (2,):
            raise invalid(f"Only matrices can be crossed, but a sparse input has the shape {shape.tolist()}")
        shapes.merge(indices.shape, (*values.shape, 2))
        check_indices(k, indices[:, 0], shape[0])
        columns.append((values, np.bincount(indices[:, 0], minlength=shape[0])))
    for dense in inputs[3 * count :]:
        if dense.ndim != 2:
            raise invalid(f"Dense inputs should be a matrix but received shape {shapes.show(dense.shape)}")
        columns.append((dense.ravel(), np.full(len(dense), dense.shape[1])))
    if len(set(sizes := [len(counts) for _, counts in columns])) > 1:
        raise invalid(f"Expected batch size {sizes[0]} in every crossed input, but they have {sizes}")
    return columns


def _combine_signed(first: Array, second: Array) -> Array:
    """The oldest op shifts `first` as a signed number, which fills the top four bits with its sign."""
    return combine_hashes(first, second + (first >> 63) * (0xF << 60))


def _hashed(k: Kernel, chosen: Sequence[Array]) -> Array:
    combine = combine_fingerprints if "hash_key" in k.attrs else _combine_signed
    hashes = np.full(len(chosen[0]), k.attrs.get("hash_key", MURMUR_SEED) % 2**64, np.uint64)
    for values in chosen:
        hashes = combine(hashes, values.astype(np.uint64))
    return hashes % (k.attrs["num_buckets"] or 2**63 - 1)


@kernel(*_CROSSES, shape=_cross_shapes, host=True)
def _sparse_cross(k: Kernel, *inputs: Array) -> tuple[Array, ...]:
    columns, hashed = _columns(k, inputs), k.attrs["hashed_output"]
    totals = np.prod([counts for _, counts in columns], axis=0)
    rows, choice = row_positions(totals).T
    chosen: list[Array] = []
    for values, counts in reversed(columns):  # the last input varies fastest
        if values.dtype.hasobject == hashed:
            values = fingerprints(values) if hashed else each(b"%d".__mod__, values)
        choice, position = np.divmod(choice, counts[rows])
        chosen.insert(0, values[(np.cumsum(counts) - counts)[rows] + position])
    crossed = _hashed(k, chosen) if hashed else each(lambda *parts: b"_X_".join(parts), *chosen)
    return as_sparse(crossed, totals.tolist())
