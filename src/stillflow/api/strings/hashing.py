"""Hash buckets, fingerprints and feature crosses."""

from collections.abc import Sequence
from typing import Any

from stillflow.base import dtypes
from stillflow.base.arguments import renamed
from stillflow.graph.basics import cast
from stillflow.graph.emit import raw
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.tensor import Tensor
from stillflow.ops.strings.hashing import MURMUR_SEED

DEFAULT_HASH_KEY = MURMUR_SEED


def string_to_hash_bucket(
    string_tensor: Any = None, num_buckets: int | None = None, name: str | None = None, input: Any = None
) -> Tensor:
    strings = renamed("input", input, "string_tensor", string_tensor)
    return raw.StringToHashBucket(strings, num_buckets=num_buckets, name=name)


def string_to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    return raw.StringToHashBucketFast(input, num_buckets=num_buckets, name=name)


def string_to_hash_bucket_strong(
    input: Any, num_buckets: int, key: Sequence[int], name: str | None = None
) -> Tensor:
    return raw.StringToHashBucketStrong(input, num_buckets=num_buckets, key=key, name=name)


def fingerprint(data: Any, method: Any = "farmhash64", name: str | None = None) -> Tensor:
    return raw.Fingerprint(data, method, name=name)


def _cross(
    inputs: Any, hashed: bool, num_buckets: int, hash_key: int | None, name: str | None
) -> SparseTensor:
    if not isinstance(inputs, (list, tuple)) or not all(
        isinstance(x, (Tensor, SparseTensor)) for x in inputs
    ):
        raise TypeError(f"Inputs must be a list of Tensors and SparseTensors, not {inputs!r}.")

    def widened(x: Tensor) -> Tensor:
        return x if x.dtype is dtypes.string else cast(x, dtypes.int64)

    sparse = [x for x in inputs if isinstance(x, SparseTensor)]
    parts = raw.SparseCross(
        [x.indices for x in sparse],
        [widened(x.values) for x in sparse],
        [x.dense_shape for x in sparse],
        [widened(x) for x in inputs if isinstance(x, Tensor)],
        hashed_output=hashed,
        num_buckets=num_buckets,
        hash_key=hash_key or DEFAULT_HASH_KEY,
        out_type=dtypes.int64 if hashed else dtypes.string,
        internal_type=dtypes.string if all(x.dtype is dtypes.string for x in inputs) else dtypes.int64,
        name=name,
    )
    return SparseTensor(*parts)


def sparse_cross(inputs: Any, name: str | None = None) -> SparseTensor:
    return _cross(inputs, False, 0, None, name)


def sparse_cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    return _cross(inputs, True, num_buckets, hash_key, name)
