"""A variable that is kept as several smaller ones."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from stillflow.api.default_graph import init_scope
from stillflow.api.variables.partitioners import cut_axis
from stillflow.base.dtypes import DType
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.convert import constant, convert_to_tensor, register_tensor_conversion_function
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


@dataclasses.dataclass(frozen=True)
class PartitionInfo:
    """Tells an initializer which part of a variable it is filling."""

    full_shape: Sequence[int]
    var_offset: Sequence[int]

    def single_slice_dim(self, shape: Sequence[int]) -> int | None:
        """The axis along which a part of this shape was cut, if any."""
        cut = [
            axis for axis, (size, full) in enumerate(zip(shape, self.full_shape, strict=True)) if size != full
        ]
        if len(cut) > 1:
            raise ValueError(
                f"A part of shape {shape} is cut from {self.full_shape} along more than one axis."
            )
        return cut[0] if cut else None

    def single_offset(self, shape: Sequence[int]) -> int:
        axis = self.single_slice_dim(shape)
        return 0 if axis is None else self.var_offset[axis]


class PartitionedVariable:
    def __init__(self, name: str, shape: Any, dtype: DType, variable_list: Any, partitions: Any) -> None:
        infos = [part._save_slice_info for part in variable_list]
        if not infos or min(partitions, default=0) < 1:
            raise ValueError(
                f"variable_list must not be empty, and partitions must be positive: {partitions}"
            )
        if None in infos:
            raise ValueError(f"Every part of {name} must have a save_slice_info.")
        if any(list(info.full_shape) != list(shape) for info in infos):
            raise ValueError(f"All parts' full shapes must match that of {name}, {shape}.")
        self.name = self._name = name
        self.shape = self._shape = TensorShape(shape)
        self.dtype = self._dtype = dtype
        self._variable_list = sorted(variable_list, key=lambda part: part._save_slice_info.var_offset)
        self._partitions = list(partitions)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._variable_list)

    def __len__(self) -> int:
        return len(self._variable_list)

    def get_shape(self) -> TensorShape:
        return self.shape

    def _get_variable_list(self) -> list[Any]:
        return self._variable_list

    def _concat(self) -> Tensor:
        return self.as_tensor()

    def _get_partitions(self) -> list[int]:
        return self._partitions

    def as_tensor(self) -> Tensor:
        with self._variable_list[0].graph.as_default(), init_scope():
            whole = self._variable_list[0]
            if len(self) > 1:
                with name_scope(f"{self.name}/ConcatPartitions/"):
                    whole = raw.ConcatV2(list(self), cut_axis(self._partitions), name="concat")
            with name_scope(None):
                return raw.Identity(whole, name=self.name)

    def _split(self, value: Any) -> Sequence[Any]:
        """A value for each part, from a list of them or from one for the whole."""
        if isinstance(value, (list, PartitionedVariable)):
            if len(value) != len(self):
                raise ValueError(f"{self.name} has {len(self)} parts, but {len(value)} values were given.")
            return list(value)
        axis = cut_axis(self._partitions)
        sizes = constant([int(part.shape[axis]) for part in self])
        return raw.SplitV(value, sizes, axis, num_split=len(self), name="split")

    def _update(self, method: str, value: Any, *arguments: Any) -> list[Any]:
        return [getattr(part, method)(piece, *arguments) for part, piece in zip(self, self._split(value))]

    def assign(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        return self._update("assign", value, use_locking, name, read_value)

    def assign_add(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        return self._update("assign_add", value, use_locking, name, read_value)

    def assign_sub(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        return self._update("assign_sub", value, use_locking, name, read_value)


register_tensor_conversion_function(
    PartitionedVariable, lambda value, dtype, name, as_ref: convert_to_tensor(value.as_tensor(), dtype)
)
