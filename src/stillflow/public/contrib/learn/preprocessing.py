"""`tf.contrib.learn.preprocessing`."""

from stillflow.api.datasets.vocabulary import CategoricalVocabulary, VocabularyProcessor, tokenizer
