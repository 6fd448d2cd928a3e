"""gensim 3, where a model stood for its vectors and had a dictionary of its words."""

from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from gensim.models import KeyedVectors
from gensim.models.doc2vec import TaggedDocument


def _vectors(model: Any) -> Any:
    return model if isinstance(model, KeyedVectors) else model.wv


class _Vocabulary(Mapping[Any, Any]):
    def __init__(self, model: Any) -> None:
        self._vectors = _vectors(model)

    def __getitem__(self, word: Any) -> Any:
        index = self._vectors.key_to_index[word]
        counts = self._vectors.expandos.get("count")
        return SimpleNamespace(index=index, count=len(self) - index if counts is None else int(counts[index]))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._vectors.key_to_index)

    def __len__(self) -> int:
        return len(self._vectors.key_to_index)

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def _of_vectors(name: str) -> property:
    return property(lambda model: getattr(_vectors(model), name))


vocab, wv, epochs = property(_Vocabulary), property(_vectors), property(lambda model: model.epochs)
index2word, syn0 = _of_vectors("index_to_key"), _of_vectors("vectors")
doesnt_match, most_similar, n_similarity = map(_of_vectors, ["doesnt_match", "most_similar", "n_similarity"])
similar_by_vector, similar_by_word = map(_of_vectors, ["similar_by_vector", "similar_by_word"])
similarity, save_word2vec_format = map(_of_vectors, ["similarity", "save_word2vec_format"])
most_similar_cosmul, wmdistance = map(_of_vectors, ["most_similar_cosmul", "wmdistance"])
load_word2vec_format = staticmethod(KeyedVectors.load_word2vec_format)


def has_word(self: Any, word: Any) -> bool:
    return word in self.wv


def vector(self: Any, words: Any) -> Any:
    return self.wv[words]


def LabeledSentence(words: Any, tags: Any) -> Any:
    return TaggedDocument(words, tags)


def smart_open(uri: Any, mode: str = "rb", **options: Any) -> Any:
    from gensim import utils

    return utils.open(uri, mode, **options)
