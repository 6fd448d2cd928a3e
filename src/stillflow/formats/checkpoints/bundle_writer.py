"""Writes and merges V2 checkpoints, so that a whole one is on the disk under the prefix at every moment."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from stillflow.base import background, dtypes, files, protos
from stillflow.base.errors import DataLossError, InvalidArgumentError, NotFoundError, OpError
from stillflow.base.tensor_shape import shape_proto
from stillflow.base.text import as_bytes, as_text
from stillflow.formats.checkpoints import claims
from stillflow.formats.checkpoints.bundle_layout import (
    VERSION,
    decode_index,
    encode_strings,
    index_path,
    shard_path,
)
from stillflow.formats.checkpoints.slices import Piece
from stillflow.formats.checksums import masked_crc32c
from stillflow.formats.damage import decoding
from stillflow.formats.tables import write_table

Entries = dict[bytes, Any]

_BATCH_BYTES = 16 << 20
_BATCH_PIECES = 1024  # the most that one system call takes


class _Stored(NamedTuple):
    piece: Piece
    content: Any
    checksum: int | None
    """Given only where it is not simply that of `content`."""


def _add_entry(entries: Entries, key: bytes, entry: Any) -> None:
    known: Any = entries.setdefault(key, entry)
    if known is entry:
        return
    if not (known.slices and entry.slices and (known.dtype, known.shape) == (entry.dtype, entry.shape)):
        raise InvalidArgumentError.of(f"Adding duplicate key: {as_text(key)!r}")
    known.slices.extend(entry.slices)


def _stored_form(piece: Piece) -> _Stored:
    if piece.value.dtype == object:
        return _Stored(piece, *encode_strings(piece.value))
    return _Stored(piece, np.ascontiguousarray(piece.value).reshape(-1).view(np.uint8).data, None)


def _in_batches(pieces: Iterable[Piece]) -> Iterator[list[_Stored]]:
    batch, size = [], 0
    for stored in map(_stored_form, pieces):
        batch.append(stored)
        size += len(stored.content)
        if size >= _BATCH_BYTES or len(batch) == _BATCH_PIECES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _describe(stored: _Stored, offset: int, entries: Entries) -> None:
    piece, content, checksum = stored
    entry = protos.BundleEntryProto(
        dtype=dtypes.as_dtype(piece.value.dtype).as_datatype_enum,
        shape=shape_proto(piece.value.shape),
        offset=offset,
        size=len(content),
        crc32c=masked_crc32c(content) if checksum is None else checksum,
    )
    if piece.part.shape != piece.part.full_shape:
        _add_entry(entries, piece.part.key(piece.name), entry)
        entry = protos.BundleEntryProto(
            dtype=entry.dtype, shape=shape_proto(piece.part.full_shape), slices=[piece.part.to_proto()]
        )
    _add_entry(entries, as_bytes(piece.name), entry)


def _write_batch(file: IO[bytes], contents: list[Any]) -> None:
    files.write_buffers(file, contents)
    files.start_syncing(file, sum(map(len, contents)))


def _write_shard(file: IO[bytes], pieces: Iterable[Piece]) -> Entries:
    """One thread writes a batch while this one takes its checksums."""
    entries: Entries = {}
    offset = 0
    for batch in _in_batches(pieces):
        writing = background.start(_write_batch, file, [stored.content for stored in batch])
        try:
            for stored in batch:
                _describe(stored, offset, entries)
                offset += len(stored.content)
        finally:
            writing.result()
    return entries


def _read_index(prefix: str) -> tuple[Any, Entries]:
    with decoding(index_path(prefix), "the checkpoint's index"):
        return decode_index(files.read_bytes(index_path(prefix)))


def _shard_count(prefix: str) -> int:
    """Of the checkpoint now under `prefix`; 0 if there is none worth keeping."""
    try:
        return _read_index(prefix)[0].num_shards
    except (NotFoundError, DataLossError):
        return 0


def _write_index(file: IO[bytes], entries: Entries, count: int) -> None:
    header = protos.BundleHeaderProto(num_shards=count, version={"producer": VERSION})
    rows = sorted((key, message.SerializeToString()) for key, message in {**entries, b"": header}.items())
    write_table(file, rows)


def _switch_index(prefix: str, entries: Entries, count: int) -> None:
    # The names of the shards reach the disk before an index that needs them.
    files.sync_name(prefix)
    with files.atomic_write(index_path(prefix), durable=True) as file:
        _write_index(file, entries, count)


def _remove_shards(prefix: str, counts: set[int]) -> None:
    for count in counts:
        for shard in range(count):
            files.remove_if_there(shard_path(prefix, shard, count))


@contextlib.contextmanager
def _freeing_later(paths: list[str]) -> Iterator[None]:
    """The system is slow to free a large file. Held open, it is freed by the thread that closes it."""
    held = contextlib.ExitStack()
    for path in paths if os.name == "posix" else ():
        with contextlib.suppress(OpError):
            if files.is_local(path) and files.stat(path).length >= _BATCH_BYTES:
                held.enter_context(files.open_file(path))
    try:
        yield
    finally:
        background.start(held.close)


def _publish(prefix: str, shards: Sequence[str], entries: Entries) -> None:
    """Moves the finished files `shards` under `prefix`. Replacing the index is the only step that counts.

    An index finds its shards by their number, which is part of their names. So a checkpoint with as
    many shards as the one it replaces first goes in as if it had one more, which frees the proper names.
    """
    count, old_count = len(shards), _shard_count(prefix)
    with claims.changing(prefix):
        if old_count == count:
            for shard, path in enumerate(shards):
                files.link(path, shard_path(prefix, shard, count + 1))
            _switch_index(prefix, entries, count + 1)
        elif old_count:
            # A killed save may have left an index that is not yet on the disk.
            files.sync_name(prefix)
        places = [shard_path(prefix, shard, count) for shard in range(count)]
        with _freeing_later(places):
            for path, place in zip(shards, places):
                files.rename(path, place, overwrite=True)
            _switch_index(prefix, entries, count)
        _remove_shards(prefix, {count + 1 if old_count == count else old_count})


def _make_folder(folder: str) -> None:
    if not files.isdir(folder or "."):
        files.mkdir(folder)
        files.sync_name(folder)


def _write_data(path: str, prefix: str, pieces: Iterable[Piece]) -> Entries:
    with files.reporting(prefix), files.open_file(path, "wb") as file:
        entries = _write_shard(file, pieces)
    files.sync(path)
    return entries


@contextlib.contextmanager
def _removed_on_failure(staging: Iterable[str]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        for folder in staging:
            with contextlib.suppress(OpError):
                claims.remove_staged(folder)
                claims.release(folder)
        raise


def _stage_bundle(prefix: str, pieces: Iterable[Piece]) -> None:
    """One shard of a sharded save. Only its data outlasts the merge."""
    staging = os.path.dirname(prefix)
    claims.clear_leftovers(os.path.dirname(staging))
    claims.claim(staging)
    with _removed_on_failure([staging]):
        files.mkdir(staging)
        # A save that was interrupted may have left a file here that is linked to a checkpoint's.
        files.remove_if_there(data := shard_path(prefix, 0, 1))
        entries = _write_data(data, prefix, pieces)
        with files.reporting(prefix), files.open_file(index_path(prefix), "wb") as file:
            _write_index(file, entries, 1)


def write_bundle(prefix: str, pieces: Iterable[Piece]) -> None:
    if claims.is_staged(prefix):
        _stage_bundle(prefix, pieces)
        return
    _make_folder(os.path.dirname(prefix))
    # First, since the new checkpoint may need their room.
    claims.clear_leftovers(os.path.dirname(prefix))
    temporary = files.temporary_name(prefix)
    try:
        _publish(prefix, [temporary], _write_data(temporary, prefix, pieces))
    except BaseException:
        with contextlib.suppress(OpError):
            files.remove(temporary)
        raise


def merge_bundles(sources: Sequence[str], prefix: str, delete_old_dirs: bool) -> None:
    """Makes the checkpoints `sources` into the shards of one."""
    shards: list[str] = []
    entries: Entries = {}
    for source in sources:
        header, added = _read_index(source)
        for key, entry in added.items():
            entry.shard_id += len(shards)
            _add_entry(entries, key, entry)
        shards += [shard_path(source, shard, header.num_shards) for shard in range(header.num_shards)]
    folders = {os.path.dirname(source) for source in sources} - {os.path.dirname(prefix)}
    staging = {os.path.dirname(source) for source in sources if claims.is_staged(source)}
    with _removed_on_failure(staging):
        _make_folder(os.path.dirname(prefix))
        _publish(prefix, shards, entries)
    for source in set(sources) - {prefix}:
        files.remove(index_path(source))
    for folder in folders if delete_old_dirs else ():
        if files.isdir(folder) and not files.listdir(folder):
            files.rmtree(folder)
    for folder in staging:
        claims.release(folder)
