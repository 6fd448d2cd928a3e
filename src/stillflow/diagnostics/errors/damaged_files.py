"""Checkpoints and record files that were not copied whole, or are something else altogether."""

import errno
import re

from stillflow.base import files
from stillflow.base.facts import CorruptRecord, Fact, FailedFileCall, TruncatedShard
from stillflow.base.wording import counted
from stillflow.diagnostics.errors.failure import Failure
from stillflow.formats import sniffing
from stillflow.graph.advice import Advice, guess

_DATA_FILE = re.compile(r".+\.data-\d+-of-\d+")
_AGAIN = "copy or download it again, and compare its size with the original's."


def _impostor(path: str) -> str | None:
    """What the file is, if that is plainly not what it should be."""
    with files.open_file(path) as file:
        return sniffing.recognized(file.read(1024))


def _lacking_data_file(fact: Fact | None) -> str | None:
    match fact:
        case TruncatedShard(path):
            return path
        case FailedFileCall(path, errno.ENOENT) if _DATA_FILE.fullmatch(path):
            return path
    return None


def checkpoint_data(failure: Failure) -> Advice | None:
    if (path := _lacking_data_file(failure.fact)) is None:
        return None
    if not files.exists(path):
        partial = "".join(f" {x} looks like an unfinished download." for x in files.glob(f"{path}.*")[:1])
        return Advice(
            f"the checkpoint's .index is there, but not {path}, which holds the values.{partial}",
            "a checkpoint is all its files together: fetch that one too.",
        )
    if (kind := _impostor(path)) is not None:
        return Advice(f"{path} is {kind}.", _AGAIN)
    return guess(f"the download or copy of {path} was interrupted.", _AGAIN)


def records(failure: Failure) -> Advice | None:
    fact = failure.fact
    if not isinstance(fact, CorruptRecord) or fact.damage == "compression":
        return None
    count, path = fact.index, fact.path
    if not count and (kind := _impostor(path)) is not None:
        return Advice(f"{path} is not a TFRecord file, but {kind}.")
    cause = (
        "its writer was never closed, or its copy was interrupted"
        if fact.damage == "truncation"
        else "it was changed after it was written"
    )
    return guess(
        f"{path} has {counted(count, 'good record')} before the damage: {cause}.",
        "write or copy it again; dataset.apply(tf.data.experimental.ignore_errors()) reads the good ones.",
    )
