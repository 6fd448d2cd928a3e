"""Carries the rows or columns of a matrix over from one vocabulary to another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.api.variables.initializers import Zeros
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor
from stillflow.ops.lookup.text_files import read_lines


class VocabInfo(NamedTuple):
    new_vocab: Any
    new_vocab_size: int
    num_oov_buckets: int
    old_vocab: Any
    old_vocab_size: int = -1
    backup_initializer: Any = None
    axis: int = 0


def _words(path: Any, count: int) -> list[bytes]:
    words = read_lines(path)
    if count > len(words):
        raise ValueError(f"The vocabulary {path} should have {count} words, but has {len(words)}.")
    return words if count < 0 else words[:count]


def remapped(old: Tensor, shape: Sequence[int], info: VocabInfo) -> Tensor:
    """Words that are in both vocabularies keep their values; the rest, and the buckets, get new ones."""
    if info.axis not in (0, 1):
        raise ValueError(f"The only supported values for the axis argument are 0 and 1, not {info.axis}.")
    old_words, new_words = (
        _words(info.old_vocab, info.old_vocab_size),
        _words(info.new_vocab, info.new_vocab_size),
    )
    old_size, size = old.shape[info.axis].value, len(new_words) + info.num_oov_buckets
    if len(old_words) > old_size or size != shape[info.axis]:
        raise ValueError(
            f"Vocabularies of {len(old_words)} and {size} entries do not fit axis {info.axis} of the saved "
            f"matrix {old.shape} and the variable {tuple(shape)}."
        )
    places = {word: place for place, word in enumerate(old_words)}
    sources = old_size + np.arange(size)
    sources[: len(new_words)] = [places.get(word, fresh) for word, fresh in zip(new_words, sources)]
    backup = (info.backup_initializer or Zeros())(shape=list(shape))
    return raw.GatherV2(raw.ConcatV2([old, backup], info.axis), sources, info.axis)
