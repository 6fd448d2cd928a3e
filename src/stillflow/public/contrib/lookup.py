"""`tf.contrib.lookup`."""

from stillflow.api.lookup.contrib import (
    index_table_from_tensor,
    index_to_string,
    index_to_string_table_from_tensor,
    string_to_index,
    string_to_index_table_from_file,
    string_to_index_table_from_tensor,
)
from stillflow.api.lookup.initializers import (
    KeyValueTensorInitializer,
    TableInitializerBase,
    TextFileIdTableInitializer,
    TextFileIndex,
    TextFileInitializer,
    TextFileStringTableInitializer,
)
from stillflow.api.lookup.tables import DenseHashTable as MutableDenseHashTable
from stillflow.api.lookup.tables import HashTable, LookupInterface, MutableHashTable
from stillflow.api.lookup.tables import HashTable as InitializableLookupTableBase
from stillflow.api.lookup.vocabularies import (
    FastHashSpec,
    HasherSpec,
    IdTableWithHashBuckets,
    StrongHashSpec,
    index_table_from_file,
    index_to_string_table_from_file,
)
