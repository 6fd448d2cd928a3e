"""The files of a V2 checkpoint: an index table of BundleEntryProto, and shards of raw tensor bytes."""

import io
import itertools
import struct
from typing import Any

import numpy as np

from stillflow.base import protos
from stillflow.formats.checksums import crc32c, mask
from stillflow.formats.tables import Table
from stillflow.formats.varints import decode_varints, encode_varints

VERSION = 1
_MOST_SHARDS = 99_999


def index_path(prefix: str) -> str:
    return f"{prefix}.index"


def shard_path(prefix: str, shard: int, count: int) -> str:
    return f"{prefix}.data-{shard:05}-of-{count:05}"


def decode_index(content: bytes) -> tuple[Any, dict[bytes, Any]]:
    """The header, and the entries by key."""
    rows = dict(Table(io.BytesIO(content)))
    if b"" not in rows:
        raise ValueError("it has no header")
    header = protos.BundleHeaderProto.FromString(rows.pop(b""))
    if not 0 <= header.num_shards <= _MOST_SHARDS:
        raise ValueError(f"it claims {header.num_shards} shards")
    entries = {key: protos.BundleEntryProto.FromString(row) for key, row in rows.items()}
    # Tensors that shared their bytes could fill any amount of memory from a small file.
    places = sorted((entry.shard_id, entry.offset, entry.size) for entry in entries.values() if entry.size)
    if any((shard, start + size) > after[:2] for (shard, start, size), after in itertools.pairwise(places)):
        raise ValueError("its tensors overlap")
    return header, entries


def _lengths_checksum(lengths: list[int]) -> int:
    return crc32c(b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths))


def encode_strings(strings: np.ndarray) -> tuple[bytes, int]:
    """The bytes to store and their checksum. The lengths come first, with a checksum of their own."""
    lengths = [len(string) for string in strings.flat]
    checksum = _lengths_checksum(lengths)
    rest = b"".join([struct.pack("<I", mask(checksum)), *strings.flat])
    return encode_varints(*lengths) + rest, mask(crc32c(rest, checksum))


def decode_strings(content: bytes, count: int) -> tuple[np.ndarray, int]:
    """The strings as a vector, and the checksum that their entry must have."""
    lengths, start = decode_varints(content, 0, count)
    if start + 4 + sum(lengths) != len(content):
        raise ValueError("the lengths of its strings do not add up to its size")
    checksum = _lengths_checksum(lengths)
    if struct.unpack_from("<I", content, start) != (mask(checksum),):
        raise ValueError("the checksum of its string lengths does not match")
    stream = io.BytesIO(content)
    stream.seek(start + 4)
    strings = np.fromiter(map(stream.read, lengths), object, count)
    return strings, mask(crc32c(memoryview(content)[start:], checksum))
