"""The part of a tensor that a partitioned variable holds, in its text, message and key forms."""

import functools
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stillflow.base import protos
from stillflow.base.errors import InvalidArgumentError
from stillflow.base.text import as_bytes

_WHOLE_AXIS = (0, -1)
_EXTENT = r"(?:-|\d+,\d+)"
_SPEC = re.compile(rf"((?:\d+ +)+)({_EXTENT}(?::{_EXTENT})*)")


def _ordered_unsigned(value: int) -> bytes:
    size = (value.bit_length() + 7) // 8
    return bytes([size]) + value.to_bytes(size)


def _ordered_signed(value: int) -> bytes:
    """Two's complement in n bytes, with the first n bits flipped, so that bytes sort as numbers do."""
    size = max(value, ~value).bit_length() // 7 + 1
    return (value % 256**size ^ (2**size - 1) << 7 * size).to_bytes(size)


@dataclass(frozen=True)
class Slice:
    """A start and a length on each axis of a tensor. The length -1 stands for a whole axis."""

    full_shape: tuple[int, ...]
    extents: tuple[tuple[int, int], ...]

    def __post_init__(self) -> None:
        if len(self.extents) != len(self.full_shape) or not all(
            0 <= span.start <= span.stop <= size for span, size in zip(self.spans, self.full_shape)
        ):
            raise ValueError(f"the slice {self} does not fit the shape {list(self.full_shape)}")

    @classmethod
    @functools.lru_cache(1024)
    def whole(cls, shape: tuple[int, ...]) -> "Slice":
        return cls(shape, (_WHOLE_AXIS,) * len(shape))

    @classmethod
    def parse(cls, spec: str) -> "Slice | None":
        """From the form "4 6 0,2:-"; None for the empty string, which means the whole of any shape."""
        if not spec:
            return None
        if not (found := _SPEC.fullmatch(spec.strip())):
            raise ValueError(f"Expected a shape and a slice such as '4 6 0,2:-', but got {spec!r}")
        pairs = (part.split(",") if part != "-" else _WHOLE_AXIS for part in found[2].split(":"))
        extents = tuple((int(start), int(length)) for start, length in pairs)
        return cls(tuple(map(int, found[1].split())), extents)

    @classmethod
    def from_proto(cls, shape: tuple[int, ...], proto: Any) -> "Slice":
        return cls(shape, tuple((e.start, e.length if e.HasField("length") else -1) for e in proto.extent))

    def to_proto(self) -> Any:
        return protos.TensorSliceProto(
            extent=[
                {} if length < 0 else {"start": start, "length": length} for start, length in self.extents
            ]
        )

    def key(self, name: str) -> bytes:
        """The table key under which this slice of the tensor `name` is stored."""
        escaped = re.sub(b"[\0\xff]", lambda found: found[0] + bytes([255 - found[0][0]]), as_bytes(name))
        numbers = b"".join(_ordered_signed(number) for extent in self.extents for number in extent)
        return b"\0" + escaped + b"\0\1" + _ordered_unsigned(len(self.extents)) + numbers

    @functools.cached_property
    def spans(self) -> tuple[range, ...]:
        return tuple(
            range(start, size if length < 0 else start + length)
            for (start, length), size in zip(self.extents, self.full_shape)
        )

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.spans))

    def overlap(self, other: "Slice") -> "Slice | None":
        """The elements that both hold, if there are any."""
        spans = [range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(self.spans, other.spans)]
        return Slice(self.full_shape, tuple((s.start, len(s)) for s in spans)) if all(spans) else None

    def within(self, outer: "Slice") -> tuple[slice, ...]:
        """The index of this slice in an array that holds `outer`."""
        return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(self.spans, outer.spans))

    def __str__(self) -> str:
        return ":".join("-" if length < 0 else f"{start},{length}" for start, length in self.extents)


class Piece(NamedTuple):
    """What a writer is given: `value` is the slice `part` of the tensor `name`."""

    name: str
    part: Slice
    value: np.ndarray

    @classmethod
    def of(cls, name: str, spec: str, value: np.ndarray) -> "Piece":
        part = Slice.parse(spec) or Slice.whole(value.shape)
        if part.shape != value.shape:
            raise InvalidArgumentError.of(
                f"Slice in shape_and_slice specification does not match the shape of the tensor to save: "
                f"{spec}, tensor {name}: {list(value.shape)}"
            )
        return cls(name, part, value)
