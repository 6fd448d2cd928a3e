"""Encoded text to code points and back."""

import codecs
import itertools
import sys
from collections.abc import Iterable, Iterator

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery, same_as_input
from stillflow.ops.strings.elements import chained, each, invalid, quoted, row_splits

no_gradient("UnicodeDecode", "UnicodeDecodeWithOffsets", "UnicodeEncode", "UnicodeTranscode")

_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_FIRST_PRINTABLE = 0x20


def _decoder(encoding: str, text: bytes) -> codecs.IncrementalDecoder:
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        raise invalid(f"Could not create converter for input encoding: {encoding}") from None
    is_unmarked = name in ("utf-16", "utf-32") and not text.startswith(_BYTE_ORDER_MARKS)
    return codecs.getincrementaldecoder(name + "-be" * is_unmarked)()


def _scanned(text: bytes, encoding: str) -> Iterator[tuple[int, int | None]]:
    """Each character's first byte and code point, which is None for bytes that are not valid."""
    decoder, start, end = _decoder(encoding, text), 0, 0
    while end < len(text):
        end += 1
        try:
            characters = decoder.decode(text[end - 1 : end], end == len(text))
        except UnicodeDecodeError as error:
            yield start, None
            decoder.setstate((b"", decoder.getstate()[1]))
            start = end = start + error.end
            continue
        yield from ((start, ord(character)) for character in characters)
        start = end if characters else start


def _replacement(k: Kernel) -> int:
    if not 0 <= (point := k.attrs["replacement_char"]) <= sys.maxunicode:
        raise invalid(f"replacement_char out of unicode codepoint range: {point}")
    return point


def _characters(k: Kernel, text: bytes) -> list[tuple[int, int]]:
    encoding, errors, found = k.attrs["input_encoding"], k.attrs["errors"], []
    replacement = _replacement(k)
    for start, point in _scanned(text, encoding):
        if point is None and errors == "strict":
            raise invalid(
                f"Invalid formatting on input string: byte {start} of {quoted(text)} is not {encoding}"
            )
        if point is not None and (point >= _FIRST_PRINTABLE or not k.attrs["replace_control_characters"]):
            found.append((start, point))
        elif errors != "ignore":
            found.append((start, replacement))
    return found


def _decoded_shapes(s: ShapeQuery) -> list[Shape]:
    return [(shapes.add_dims(shapes.size_of(s.shapes[0]), 1),), (None,), (None,)]


@kernel("UnicodeDecode", "UnicodeDecodeWithOffsets", shape=_decoded_shapes, host=True)
def _decode(k: Kernel, strings: Array) -> list[Array]:
    rows = [_characters(k, text) for text in strings.flat]
    starts, points = chained(rows, (np.int64, 2)).T
    return [row_splits(rows), points, starts][: len(k.op.outputs)]


def _encoded(k: Kernel, points: Iterable[int]) -> bytes:
    characters = []
    for point in points:
        if 0 <= point <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF:
            characters.append(chr(point))
        elif k.attrs["errors"] == "strict":
            raise invalid(f"Code point is out of range for Unicode, or a noncharacter: {point}")
        elif k.attrs["errors"] == "replace":
            characters.append(chr(_replacement(k)))
    return "".join(characters).encode(k.attrs["output_encoding"])


def _encoded_shape(s: ShapeQuery) -> Shape:
    shapes.with_rank(s.shapes[0], 1)
    return (shapes.add_dims(*shapes.with_rank(s.shapes[1], 1), -1),)


@kernel("UnicodeEncode", shape=_encoded_shape, host=True)
def _encode(k: Kernel, points: Array, splits: Array) -> Array:
    return np.array(
        [_encoded(k, points[start:end].tolist()) for start, end in itertools.pairwise(splits)], object
    )


@kernel("UnicodeTranscode", shape=same_as_input, host=True)
def _transcode(k: Kernel, strings: Array) -> Array:
    return each(lambda text: _encoded(k, (point for _, point in _characters(k, text))), strings)
