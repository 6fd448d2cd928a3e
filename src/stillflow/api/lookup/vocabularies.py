"""Tables between words and their numbers, with hash buckets for the words that are not listed."""

from typing import Any, NamedTuple

from stillflow.api.default_graph import init_scope
from stillflow.api.grouping import no_op
from stillflow.api.lookup.initializers import (
    KeyValueTensorInitializer,
    TableInitializerBase,
    TextFileIdTableInitializer,
    TextFileIndex,
    TextFileStringTableInitializer,
)
from stillflow.api.lookup.tables import HashTable, LookupInterface
from stillflow.base import dtypes
from stillflow.base.dtypes import DType
from stillflow.graph.basics import cast, size_of
from stillflow.graph.convert import constant, convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

_HASH_OPS = {
    "legacy": "StringToHashBucket",
    "fasthash": "StringToHashBucketFast",
    "stronghash": "StringToHashBucketStrong",
}


class HasherSpec(NamedTuple):
    hasher: str
    key: Any


FastHashSpec = HasherSpec("fasthash", None)


class StrongHashSpec(HasherSpec):
    def __new__(cls, key: Any) -> "StrongHashSpec":
        if len(key) != 2:
            raise ValueError(f"key must have size 2, got {len(key)}.")
        return super().__new__(cls, "stronghash", key)


def _stored_type(key_dtype: Any) -> DType:
    """The type that a table holds such keys as."""
    key_dtype = dtypes.as_dtype(key_dtype).base_dtype
    if key_dtype is not dtypes.string and not key_dtype.is_integer:
        raise TypeError(f"Only integer and string keys are supported, not {key_dtype.name}.")
    return dtypes.int64 if key_dtype.is_integer else key_dtype


class IdTableWithHashBuckets(LookupInterface):
    """Numbers the keys that `table` lacks by their hashes, from the table's size on."""

    def __init__(
        self,
        table: Any,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: Any = None,
    ) -> None:
        super().__init__(key_dtype or (table.key_dtype if table else dtypes.string), dtypes.int64)
        stored = _stored_type(self.key_dtype)
        if table and (table.key_dtype is not stored or table.value_dtype is not dtypes.int64):
            raise TypeError(
                f"The table must map {stored.name} to int64, not {table.key_dtype.name} to "
                f"{table.value_dtype.name}."
            )
        if not table and num_oov_buckets <= 0:
            raise ValueError("oov_buckets must be > 0 if no table is supplied.")
        if not isinstance(hasher_spec, HasherSpec):
            raise TypeError(f"hasher_spec must be of type HasherSpec, got {hasher_spec!r}")
        if hasher_spec.hasher not in _HASH_OPS:
            raise ValueError(
                f"Unknown hasher {hasher_spec.hasher!r}: it must be one of {', '.join(_HASH_OPS)}."
            )
        self._table, self._buckets, self._hasher = table, num_oov_buckets, hasher_spec
        self._name = (name or (table.name if table else "hash_bucket")).rstrip("/").split("/")[-1]
        self.resource_handle = table.resource_handle if table else None

    @property
    def name(self) -> str:
        return self._name

    @property
    def initializer(self) -> Operation:
        return self._table.initializer if self._table else no_op("init")

    init = initializer

    def size(self, name: str | None = None) -> Tensor:
        with name_scope(name, f"{self.name}_Size"):
            return (self._table.size() if self._table else constant(0, dtypes.int64)) + self._buckets

    def _find(self, keys: Tensor) -> Tensor:
        keys = cast(keys, _stored_type(keys.dtype))
        if not self._buckets:
            return self._table.lookup(keys)
        buckets = getattr(raw, _HASH_OPS[self._hasher.hasher])(
            raw.AsString(keys) if keys.dtype.is_integer else keys,
            num_buckets=self._buckets,
            name="hash_bucket",
            **({"key": self._hasher.key} if self._hasher.hasher == "stronghash" else {}),
        )
        if not self._table:
            return buckets
        ids = self._table.lookup(keys)
        return raw.SelectV2(raw.NotEqual(ids, self._table.default_value), ids, buckets + self._table.size())

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        with name_scope(name, f"{self.name}_Lookup", [keys]):
            return self._each_key(keys, self._find)


class StaticVocabularyTable(IdTableWithHashBuckets):
    def __init__(
        self,
        initializer: TableInitializerBase | None,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"oov_buckets must be > 0, got {num_oov_buckets}.")
        table = initializer and HashTable(initializer, -1)
        super().__init__(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)


def _id_table(
    entries: TableInitializerBase, default: Any, buckets: int, hasher: HasherSpec, dtype: Any
) -> Any:
    if buckets < 0:
        raise ValueError(f"num_oov_buckets must be greater or equal than 0, got {buckets}.")
    with name_scope("hash_table"):
        table = HashTable(entries, default)
    return IdTableWithHashBuckets(table, buckets, hasher, key_dtype=dtype) if buckets else table


def _positions(words: Tensor) -> Tensor:
    return cast(raw.Range(0, size_of(words), 1), dtypes.int64)


def index_table_from_file(
    vocabulary_file: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> Any:
    layout = key_column_index, value_column_index, vocab_size, delimiter
    entries = TextFileIdTableInitializer(vocabulary_file, *layout, "table_init", _stored_type(key_dtype))
    with name_scope(name, "string_to_index"):
        return _id_table(entries, default_value, num_oov_buckets, hasher_spec, key_dtype)


def index_table_from_tensor(
    vocabulary_list: Any,
    num_oov_buckets: int = 0,
    default_value: Any = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    with init_scope(), name_scope(name, "string_to_index"):
        words, stored = convert_to_tensor(vocabulary_list), _stored_type(dtype)
        if words.dtype.is_integer != stored.is_integer:
            raise ValueError(
                f"The vocabulary is {words.dtype.name}, but `dtype` says that keys are {stored.name}."
            )
        entries = KeyValueTensorInitializer(cast(words, stored), _positions(words), name="table_init")
        return _id_table(entries, default_value, num_oov_buckets, hasher_spec, dtype)


def index_to_string_table_from_file(
    vocabulary_file: Any,
    vocab_size: int | None = None,
    default_value: Any = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> HashTable:
    layout = key_column_index, value_column_index, vocab_size, delimiter
    with name_scope(name, "index_to_string"):
        return HashTable(
            TextFileStringTableInitializer(vocabulary_file, *layout, "table_init"), default_value
        )


def index_to_string_table_from_tensor(
    vocabulary_list: Any, default_value: Any = "UNK", name: str | None = None
) -> HashTable:
    with init_scope(), name_scope(name, "index_to_string"):
        words = convert_to_tensor(vocabulary_list, dtypes.string)
        return HashTable(
            KeyValueTensorInitializer(_positions(words), words, name="table_init"), default_value
        )
