"""Tables that are filled once, and tables that a graph changes and a Saver saves."""

from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.default_graph import init_scope
from stillflow.api.lookup.initializers import TableInitializerBase
from stillflow.api.saving.saveables import SaveableHolder, SaveableObject, SaveSpec
from stillflow.base import dtypes
from stillflow.base.dtypes import DType
from stillflow.base.trackable import Trackable
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import emit, raw
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.tensor import Tensor


class LookupInterface(Trackable):
    resource_handle: Any
    _default_value: Tensor

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self._key_dtype, self._value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype

    @property
    def name(self) -> str:
        return self.resource_handle.op.name.split("/")[-1]

    def _checkpoint_children(self) -> dict[str, Any]:
        return {}

    def _emit(self, op_type: str, name: str | None, purpose: str, *inputs: Any, **attrs: Any) -> Any:
        with name_scope(name, f"{self.name}_{purpose}", inputs or [self.resource_handle]):
            return emit(op_type, self.resource_handle, *inputs, **attrs)

    def _as_keys(self, keys: Any) -> Tensor:
        keys = convert_to_tensor(keys, name="keys", preferred_dtype=self.key_dtype)
        if keys.dtype.base_dtype is not self.key_dtype:
            raise TypeError(
                f"Signature mismatch. Keys must be dtype {self.key_dtype.name}, got {keys.dtype.name}: that "
                f"is what the table {self.name!r} holds."
            )
        return keys

    def _each_key(self, keys: Any, find: Callable[[Tensor], Tensor]) -> Any:
        if isinstance(keys, SparseTensor):
            return keys.with_values(find(self._as_keys(keys.values)))
        return find(self._as_keys(keys))

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        return self._each_key(
            keys, lambda x: self._emit("LookupTableFindV2", name, "Lookup", x, self._default_value)
        )

    def size(self, name: str | None = None) -> Tensor:
        return self._emit("LookupTableSizeV2", name, "Size")

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        return self._emit(
            "LookupTableExportV2", name, "Export", Tkeys=self.key_dtype, Tvalues=self.value_dtype
        )


class HashTable(LookupInterface):
    def __init__(
        self,
        initializer: TableInitializerBase,
        default_value: Any,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(initializer.key_dtype, initializer.value_dtype)
        with init_scope():
            self._default_value = self.default_value = convert_to_tensor(default_value, self.value_dtype)
            self._default_value.shape.assert_has_rank(0)
            self.resource_handle = raw.HashTableV2(
                key_dtype=self.key_dtype,
                value_dtype=self.value_dtype,
                shared_name=shared_name or initializer._shared_name,
                name=name or "hash_table",
            )
            self.initializer = self.init = initializer.initialize(self)


class StaticHashTable(HashTable):
    def __init__(
        self, initializer: TableInitializerBase, default_value: Any, name: str | None = None
    ) -> None:
        super().__init__(initializer, default_value, name=name)


class _TableSaveable(SaveableObject):
    def __init__(self, table: "_ChangingTable", name: str) -> None:
        keys, values = table.export()
        super().__init__(
            table, [SaveSpec(keys, "", f"{name}-keys"), SaveSpec(values, "", f"{name}-values")], name
        )

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Sequence[Any] | None) -> Operation:
        return self.op._emit("LookupTableImportV2", None, "table_restore", *restored_tensors)


class _ChangingTable(LookupInterface, SaveableHolder):
    attribute_name = "table"

    def _create(
        self, op_type: str, inputs: Sequence[Tensor], name: str, checkpoint: bool, **attrs: Any
    ) -> None:
        attrs |= {"key_dtype": self.key_dtype, "value_dtype": self.value_dtype}
        self.resource_handle = emit(op_type, *inputs, use_node_name_sharing=checkpoint, name=name, **attrs)
        self._saved_name = name
        if checkpoint:
            self.resource_handle.graph.add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self._own_saveable)

    def saveable(self, name: str | None = None) -> SaveableObject:
        with self.resource_handle.graph.as_default(), init_scope():
            return _TableSaveable(self, name or self._saved_name)

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Operation:
        values = convert_to_tensor(values, self.value_dtype, "values")
        return self._emit("LookupTableInsertV2", name, "lookup_table_insert", self._as_keys(keys), values)

    def remove(self, keys: Any, name: str | None = None) -> Operation:
        return self._emit("LookupTableRemoveV2", name, "lookup_table_remove", self._as_keys(keys))


class MutableHashTable(_ChangingTable, LookupInterface):
    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        *,
        shared_name: str | None = None,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        with init_scope():
            self._default_value = convert_to_tensor(default_value, value_dtype)
            attrs = {"value_shape": shape} if (shape := self._default_value.static_shape) else {}
            op_type = "MutableHashTableOfTensorsV2" if attrs else "MutableHashTableV2"
            self._create(op_type, [], name, checkpoint, shared_name=shared_name, **attrs)


class DenseHashTable(_ChangingTable, LookupInterface):
    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        with init_scope():
            self._default_value = convert_to_tensor(default_value, value_dtype, "default_value")
            reserved = [convert_to_tensor(key, key_dtype) for key in (empty_key, deleted_key)]
            attrs = {
                "value_shape": self._default_value.static_shape,
                "initial_num_buckets": initial_num_buckets,
            }
            self._create("MutableDenseHashTableV2", reserved, name, checkpoint, **attrs)

    insert_or_assign = _ChangingTable.insert
    erase = _ChangingTable.remove
