"""`tf.contrib.learn.preprocessing`: numbers the words of documents.

Attributes keep the names that they have in vocabularies that TensorFlow pickled.
"""

import collections
import inspect
import io
import itertools
import pickle
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, cast

import numpy as np

from stillflow.base import files
from stillflow.base.text import as_bytes
from stillflow.formats.pickles import Refused, load_data
from stillflow.frameworks.stored_names import current_module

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
        """Runs no code of the file's. The tokenizer is looked up by its name once the rest is read."""
        try:
            processor = load_data(io.BytesIO(files.read_bytes(filename)), "utf-8", _class_or_name)
            if not isinstance(processor, VocabularyProcessor):
                raise Refused(f"it holds a {type(processor).__name__}")
            processor._tokenizer = _tokenizer_named(processor._tokenizer)
        except (pickle.UnpicklingError, EOFError, TypeError, AttributeError, ImportError) as error:
            raise ValueError(
                f"Cannot load {files.as_path(filename)} as a vocabulary: {error}. A pickle can run any code. "
                "If you trust this one, read it with pickle.load."
            ) from None
        return cast(Self, processor)


class _Name:
    """Something that a pickle names, and may not call."""

    module: str
    name: str

    def __new__(cls, *arguments: Any) -> Self:
        raise Refused(f"its pickle calls {cls.module}.{cls.name}")


def _class_or_name(module: str, name: str) -> type:
    home = __name__ if module.startswith("tensorflow.") else current_module(module)
    found = getattr(sys.modules.get(home), name, None)
    if isinstance(found, type) and issubclass(found, (VocabularyProcessor, CategoricalVocabulary)):
        return found
    return type(name, (_Name,), {"module": home, "name": name})


def _tokenizer_named(named: Any) -> Callable[..., Any]:
    """A function in Python that is not the standard library's, which has those that run commands."""

    def is_standard(module: str) -> bool:
        return module.partition(".")[0] in sys.stdlib_module_names or module.endswith(".__main__")

    found = None if is_standard(named.module) else pkgutil.resolve_name(f"{named.module}:{named.name}")
    if not inspect.isfunction(found) or is_standard(found.__module__):
        raise Refused(f"its tokenizer is {named.module}.{named.name}")
    return found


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
