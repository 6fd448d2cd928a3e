"""Text to code points and characters, and back."""

from typing import Any

from stillflow.api.strings.join import flat_rows
from stillflow.api.strings.splitting import one_string
from stillflow.base import dtypes
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

_REPLACEMENT = 0xFFFD


def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "UnicodeDecodeWithOffsets", [input]):
        _, points, starts = raw.UnicodeDecodeWithOffsets(
            one_string(input, "decoding Unicode"),
            input_encoding=input_encoding,
            errors=errors,
            replacement_char=replacement_char,
            replace_control_characters=replace_control_characters,
        )
        return points, starts


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    options = errors, replacement_char, replace_control_characters
    return unicode_decode_with_offsets(input, input_encoding, *options, name or "UnicodeDecode")[0]


def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "UnicodeEncode", [input]):
        points = convert_to_tensor(input, dtypes.int32, "input")
        strings = raw.UnicodeEncode(
            *flat_rows(points),
            output_encoding=output_encoding,
            errors=errors,
            replacement_char=replacement_char,
        )
        return raw.Reshape(strings, shape_of(points)[:-1])


def unicode_split_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "UnicodeSplitWithOffsets", [input]):
        points, starts = unicode_decode_with_offsets(input, input_encoding, errors, replacement_char)
        return unicode_encode(raw.ExpandDims(points, -1), input_encoding, errors, replacement_char), starts


def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> Tensor:
    return unicode_split_with_offsets(
        input, input_encoding, errors, replacement_char, name or "UnicodeSplit"
    )[0]


def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    return raw.UnicodeTranscode(
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
        name=name,
    )


def unicode_script(input: Any, name: str | None = None) -> Tensor:
    return raw.UnicodeScript(input, name=name)
