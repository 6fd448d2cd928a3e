"""`tf.lookup`."""

from stillflow.api.lookup.initializers import KeyValueTensorInitializer, TextFileIndex, TextFileInitializer
from stillflow.api.lookup.tables import StaticHashTable
from stillflow.api.lookup.vocabularies import StaticVocabularyTable
from stillflow.public.lookup import experimental
