"""Strings to tokens. Stillflow has no RaggedTensor, so several strings split into a SparseTensor."""

from typing import Any

from stillflow.base import dtypes
from stillflow.base.arguments import not_supported, renamed
from stillflow.base.named import named
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.tensor import Tensor


def one_string(input: Any, function: str) -> Tensor:
    """A scalar as a vector, for a function that would give a RaggedTensor for anything larger."""
    text = convert_to_tensor(input, dtypes.string, "input")
    if text.static_shape != ():
        not_supported(
            f"RaggedTensor, which {function} gives for an input of shape {text.shape} and not a scalar,"
        )
    return raw.Reshape(text, [1])


def _wants_ragged(result_type: str) -> bool:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type must be 'RaggedTensor' or 'SparseTensor', not {result_type!r}.")
    return result_type == "RaggedTensor"


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> SparseTensor:
    """Splits at any byte of `sep`, or into single bytes if it is empty."""
    if _wants_ragged(result_type):
        not_supported("result_type='RaggedTensor'")
    sep = renamed("sep", sep, "delimiter", delimiter)
    with name_scope(name, "StringSplit", [source]):
        return SparseTensor(*raw.StringSplit(source, " " if sep is None else sep, skip_empty=skip_empty))


@named("strings_split")
def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> SparseTensor | Tensor:
    """Splits like Python's `bytes.split`. One string gives a dense vector."""
    input, sep = renamed("input", input, "source", source), "" if sep is None else sep
    with name_scope(name, "StringSplit", [input]):
        strings = convert_to_tensor(input, dtypes.string, "input")
        if _wants_ragged(result_type) or strings.static_shape == ():
            return raw.StringSplitV2(one_string(strings, "tf.strings.split"), sep, maxsplit=maxsplit)[1]
        if len(strings.static_shape or ()) <= 1:
            return SparseTensor(*raw.StringSplitV2(strings, sep, maxsplit=maxsplit))
        indices, values, shape = raw.StringSplitV2(raw.Reshape(strings, [-1]), sep, maxsplit=maxsplit)
        whole = raw.ConcatV2([shape_of(strings, dtypes.int64), shape[1:]], 0)
        return SparseTensor(raw.SparseReshape(indices, shape, whole)[0], values, whole)


@named("string_bytes_split")
def bytes_split(input: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "StringsByteSplit", [input]):
        return string_split(one_string(input, "tf.strings.bytes_split"), "").values
