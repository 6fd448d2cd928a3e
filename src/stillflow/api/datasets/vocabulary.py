"""`tf.contrib.learn.preprocessing`: numbers the words of documents.

Attributes keep the names that they have in vocabularies that TensorFlow pickled.
"""

import collections
import itertools
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from stillflow.base import files
from stillflow.base.text import as_bytes

_ACRONYM = "[A-Z][A-Z]+(?![a-z])"
_HUMP_BEFORE_ANOTHER = "[A-Z][a-z]+(?=[A-Z])"
_WORD = r"[-'\w]+"
_TOKEN = re.compile("|".join([_ACRONYM, _HUMP_BEFORE_ANOTHER, _WORD]))


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    return map(_TOKEN.findall, iterator)


class CategoricalVocabulary:
    """Numbers categories from 1 in the order that they are met; 0 is for unknown ones."""

    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token, self._support_reverse = unknown_token, support_reverse
        self._freq: dict[Any, int] = collections.defaultdict(int)
        self._freeze = False
        self._renumber([])

    def _renumber(self, categories: list[Any]) -> None:
        self._reverse_mapping = [self._unknown_token, *categories]
        self._mapping = {category: number for number, category in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: Any) -> int:
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keeps the categories that are strictly between the bounds, and numbers them by frequency."""
        ranked = sorted(self._freq.items(), key=lambda row: (-row[1], isinstance(row[0], str), row[0]))
        kept = {
            key: count for key, count in ranked if count > min_frequency and not 0 < max_frequency <= count
        }
        self._freq = collections.defaultdict(int, kept)
        self._renumber(list(kept))

    def reverse(self, class_id: int) -> Any:
        if not self._support_reverse:
            raise ValueError("This vocabulary was made with support_reverse=False.")
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[[Iterable[str]], Iterable[Any]] | None = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[str], unused_y: Any = None) -> Self:
        words = self.vocabulary_
        for word in itertools.chain.from_iterable(self._tokenizer(raw_documents)):
            words.add(word)
        if self.min_frequency > 0:
            words.trim(self.min_frequency)
        words.freeze()
        return self

    def transform(self, raw_documents: Iterable[str]) -> Iterator[np.ndarray]:
        """Each document's word numbers, cut or padded with zeros to the one length."""
        for tokens in self._tokenizer(raw_documents):
            row = np.zeros(self.max_document_length, np.int64)
            for place, token in zip(range(len(row)), tokens):
                row[place] = self.vocabulary_.get(token)
            yield row

    def fit_transform(self, raw_documents: Iterable[str], unused_y: Any = None) -> Iterator[np.ndarray]:
        return self.fit(raw_documents).transform(raw_documents)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, numbers)) for numbers in documents)

    def save(self, filename: files.PathLike) -> None:
        files.write_atomically(filename, pickle.dumps(self))

    @classmethod
    def restore(cls, filename: files.PathLike) -> Self:
        return pickle.loads(files.read_bytes(filename), encoding="utf-8")


class ByteProcessor:
    """Documents to rows of their UTF-8 bytes, all of one length."""

    def __init__(self, max_document_length: int) -> None:
        self.max_document_length = max_document_length

    def fit(self, x: Any) -> None:
        """There is nothing to learn."""

    def transform(self, x: Iterable[str | bytes]) -> Iterator[np.ndarray]:
        length = self.max_document_length
        return (np.array(bytearray(as_bytes(text)[:length].ljust(length, b"\0"))) for text in x)

    fit_transform = transform

    def reverse(self, x: Iterable[Any]) -> Iterator[str]:
        return (np.asarray(row, np.uint8).tobytes().rstrip(b"\0").decode(errors="ignore") for row in x)
