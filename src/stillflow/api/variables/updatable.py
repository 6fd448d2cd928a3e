"""The methods that change a variable, in terms of the one step in which the two kinds differ."""

from typing import Any

from stillflow.graph.composite import IndexedSlices
from stillflow.graph.operation import Operation


class Updatable:
    def _update(self, op_type: str, *inputs: Any, use_locking: Any, name: str | None) -> Any:
        """Adds this kind of variable's form of the ref op `op_type`, and gives its output or the node."""
        raise NotImplementedError

    def _lazy_read(self, update: Any) -> Any:
        """The new value, given what `_update` returned."""
        return update

    def _assign(self, op_type: str, value: Any, use_locking: Any, name: str | None, read_value: bool) -> Any:
        update = self._update(op_type, value, use_locking=use_locking, name=name)
        if read_value:
            return self._lazy_read(update)
        return update if isinstance(update, Operation) else update.op

    def _scatter(self, op_type: str, indices: Any, updates: Any, use_locking: Any, name: str | None) -> Any:
        return self._lazy_read(self._update(op_type, indices, updates, use_locking=use_locking, name=name))

    def _scatter_slices(self, op_type: str, slices: Any, use_locking: Any, name: str | None) -> Any:
        if not isinstance(slices, IndexedSlices):
            raise TypeError(f"sparse_delta is not IndexedSlices: {slices!r}")
        return self._scatter(op_type, slices.indices, slices.values, use_locking, name)

    def assign(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        return self._assign("Assign", value, use_locking, name, read_value)

    def assign_add(
        self, delta: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        return self._assign("AssignAdd", delta, use_locking, name, read_value)

    def assign_sub(
        self, delta: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        return self._assign("AssignSub", delta, use_locking, name, read_value)

    def scatter_update(self, sparse_delta: Any, use_locking: Any = False, name: str | None = None) -> Any:
        return self._scatter_slices("ScatterUpdate", sparse_delta, use_locking, name)

    def scatter_add(self, sparse_delta: Any, use_locking: Any = False, name: str | None = None) -> Any:
        return self._scatter_slices("ScatterAdd", sparse_delta, use_locking, name)

    def scatter_sub(self, sparse_delta: Any, use_locking: Any = False, name: str | None = None) -> Any:
        return self._scatter_slices("ScatterSub", sparse_delta, use_locking, name)

    def scatter_mul(self, sparse_delta: Any, use_locking: Any = False, name: str | None = None) -> Any:
        return self._scatter_slices("ScatterMul", sparse_delta, use_locking, name)

    def scatter_div(self, sparse_delta: Any, use_locking: Any = False, name: str | None = None) -> Any:
        return self._scatter_slices("ScatterDiv", sparse_delta, use_locking, name)

    def scatter_min(self, sparse_delta: Any, use_locking: Any = False, name: str | None = None) -> Any:
        return self._scatter_slices("ScatterMin", sparse_delta, use_locking, name)

    def scatter_max(self, sparse_delta: Any, use_locking: Any = False, name: str | None = None) -> Any:
        return self._scatter_slices("ScatterMax", sparse_delta, use_locking, name)

    def scatter_nd_update(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        return self._scatter("ScatterNdUpdate", indices, updates, True, name)

    def scatter_nd_add(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        return self._scatter("ScatterNdAdd", indices, updates, True, name)

    def scatter_nd_sub(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        return self._scatter("ScatterNdSub", indices, updates, True, name)
