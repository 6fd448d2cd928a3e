"""Version 2's functions on strings, and those that parse them."""

from typing import Any

from stillflow.api.parsing import decoding, examples
from stillflow.api.strings import editing, hashing, join, splitting
from stillflow.base import dtypes
from stillflow.graph.tensor import Tensor, TensorLike


def length(input: TensorLike, unit: str = "BYTE", name: str | None = None) -> Tensor:
    return editing.string_length(input, name, unit)


def substr(
    input: TensorLike, pos: TensorLike, len: TensorLike, unit: str = "BYTE", name: str | None = None
) -> Tensor:
    return editing.substr(input, pos, len, name, unit)


def reduce_join(
    inputs: TensorLike, axis: Any = None, keepdims: bool = False, separator: str = "", name: str | None = None
) -> Tensor:
    return join.reduce_join(inputs, axis, keepdims, separator, name)


def split(input: TensorLike, sep: TensorLike = None, maxsplit: int = -1, name: str | None = None) -> Any:
    return splitting.split(input, sep, maxsplit, result_type="RaggedTensor", name=name)


def to_hash_bucket(input: TensorLike, num_buckets: int, name: str | None = None) -> Tensor:
    return hashing.string_to_hash_bucket(input, num_buckets, name)


def to_number(input: TensorLike, out_type: Any = dtypes.float32, name: str | None = None) -> Tensor:
    return editing.string_to_number(input, out_type, name)


def decode_csv(
    records: TensorLike,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Any = None,
    name: str | None = None,
) -> list[Tensor]:
    return decoding.decode_csv(
        records, record_defaults, field_delim, use_quote_delim, name, na_value, select_cols
    )


def decode_raw(
    input_bytes: TensorLike,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: TensorLike = None,
    name: str | None = None,
) -> Tensor:
    return decoding.decode_raw(input_bytes, out_type, little_endian, name, fixed_length=fixed_length)


def parse_example(
    serialized: TensorLike, features: Any, example_names: TensorLike = None, name: str | None = None
) -> dict[str, Any]:
    return examples.parse_example(serialized, features, name, example_names)


def parse_single_example(
    serialized: TensorLike, features: Any, example_names: TensorLike = None, name: str | None = None
) -> dict[str, Any]:
    return examples.parse_single_example(serialized, features, name, example_names)
