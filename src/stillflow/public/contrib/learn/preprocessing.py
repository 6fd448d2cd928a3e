"""`tf.contrib.learn.preprocessing`."""

from stillflow.api.datasets.vocabulary import (
    ByteProcessor,
    CategoricalVocabulary,
    VocabularyProcessor,
    tokenizer,
)
