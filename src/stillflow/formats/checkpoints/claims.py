"""Clears away what killed saves left, and nothing of a save that is still running.

A checkpoint's files have fixed names, which cannot say who is writing them. So a process first makes a
claim: a hidden file, named for the process, that holds the name of the prefix or folder that it will change.
"""

import collections
import contextlib
import hashlib
import os
import re
from collections.abc import Iterator

from stillflow.base import files, owners
from stillflow.base.errors import NotFoundError, OpError
from stillflow.base.text import as_bytes
from stillflow.formats.checkpoints.bundle_layout import decode_index, index_path
from stillflow.formats.damage import decoding

_STAGED = re.compile(r".*_temp_[0-9a-f]{32}/part-\d{5}-of-\d{5}", re.S)


def is_staged(prefix: str) -> bool:
    """Whether it is where a sharded Saver writes one shard, before it merges them."""
    return bool(_STAGED.fullmatch(prefix))


def _claim_name(name: str) -> str:
    return owners.owned_name(hashlib.sha256(as_bytes(name)).digest(), "claim")


def _subject(claim_name: str) -> str:
    """The same for the claims of all processes on one name."""
    return claim_name.rpartition("-")[2]


def _names(folder: str) -> list[str]:
    try:
        return files.listdir(folder or ".")
    except OpError:
        # Saving needs no permission to list.
        return []


def _remove_strays(prefix: str, names: list[str]) -> None:
    """Removes the shards that the index does not count."""
    try:
        with decoding(index_path(prefix), "the checkpoint's index"):
            count = decode_index(files.read_bytes(index_path(prefix)))[0].num_shards
    except NotFoundError:
        count = None
    folder, name = os.path.split(prefix)
    shard = re.compile(re.escape(name) + r"\.data-\d{5}-of-(\d{5})")
    if strays := [each for each in names if (found := shard.fullmatch(each)) and int(found[1]) != count]:
        # The index that is on the disk may still be one that counts them.
        files.sync(folder)
        for stray in strays:
            files.remove_if_there(os.path.join(folder, stray))


def remove_staged(folder: str) -> None:
    if not (is_staged(f"{folder}/part-00000-of-00001") and files.isdir(folder)):
        return
    if all(is_staged(f"{folder}/{name.partition('.')[0]}") for name in files.listdir(folder)):
        files.rmtree(folder)


def _clear_if_abandoned(folder: str, claims: list[str], names: list[str]) -> None:
    paths = {name: os.path.join(folder, name) for name in claims}
    if not all(owners.is_abandoned(name, files.stat(path).mtime_nsec) for name, path in paths.items()):
        return
    for name, path in paths.items():
        claimed = files.as_path(files.read_bytes(path))
        # A claim that was cut short is for work that never began.
        if _subject(_claim_name(claimed)) == _subject(name) and claimed == os.path.basename(claimed):
            remove_staged(os.path.join(folder, claimed))
            _remove_strays(os.path.join(folder, claimed), names)
        files.remove(path)


def _claims_by_subject(names: list[str]) -> dict[str, list[str]]:
    claims = collections.defaultdict(list)
    for name in names:
        if owners.is_owned_name(name, "claim"):
            claims[_subject(name)].append(name)
    return claims


def clear_leftovers(folder: str) -> None:
    names = _names(folder)
    files.remove_abandoned(folder, names)
    for claims in _claims_by_subject(names).values():
        # Another process may be clearing them too, or they may be another user's.
        with contextlib.suppress(OpError):
            _clear_if_abandoned(folder, claims, names)


def _own_claim(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, _claim_name(name))


def claim(path: str) -> None:
    own, content = _own_claim(path), as_bytes(os.path.basename(path))
    with contextlib.suppress(OpError):
        # Each shard of a save claims its folder, and writing again would empty the claim for a moment.
        if files.stat(own).length == len(content):
            return
    # Without room for a claim, an old checkpoint must still be removed, and a save fails by itself.
    with contextlib.suppress(OpError), files.reporting(path), files.open_file(own, "wb") as file:
        file.write(content)


def release(path: str) -> None:
    """Removes the claims of all processes on `path`, since a cluster's tasks share a staging folder."""
    folder, name = os.path.split(path)
    own = _claim_name(name)
    for each in {own, *_claims_by_subject(_names(folder))[_subject(own)]}:
        files.remove_if_there(os.path.join(folder, each))


@contextlib.contextmanager
def changing(prefix: str) -> Iterator[None]:
    """If the block fails or its process is killed, the shards that it left without an index are removed."""
    claim(prefix)
    try:
        yield
    except BaseException:
        with contextlib.suppress(OpError):
            _remove_strays(prefix, _names(os.path.dirname(prefix)))
            files.remove(_own_claim(prefix))
        raise
    files.remove_if_there(_own_claim(prefix))
