"""`tf.ConditionalAccumulator` and its sparse form."""

from typing import Any, NamedTuple

from stillflow.api.math.casts import cast
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.composite import IndexedSlices
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import emit, raw
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class TakenSlices(NamedTuple):
    indices: Tensor
    values: Tensor
    shape: Tensor


def _int64(value: Any) -> Tensor:
    return cast(convert_to_tensor(value), dtypes.int64)


class ConditionalAccumulatorBase:
    def __init__(self, dtype: Any, shape: Any, accumulator_ref: Tensor) -> None:
        self._dtype, self._shape, self._accumulator_ref = (
            dtypes.as_dtype(dtype),
            TensorShape(shape),
            accumulator_ref,
        )
        self._name = accumulator_ref.op.name.rpartition("/")[2]

    accumulator_ref = property(lambda self: self._accumulator_ref)
    dtype = property(lambda self: self._dtype)
    name = property(lambda self: self._name)

    def _emit(self, op_type: str, *inputs: Any, **arguments: Any) -> Any:
        prefix = "Resource" if self._accumulator_ref.dtype is dtypes.resource else ""
        return emit(prefix + op_type, self._accumulator_ref, *inputs, **arguments)

    def num_accumulated(self, name: str | None = None) -> Tensor:
        return self._emit("AccumulatorNumAccumulated", name=name or f"{self._name}_NumAccumulated")

    def set_global_step(self, new_global_step: Any, name: str | None = None) -> Operation:
        return self._emit("AccumulatorSetGlobalStep", _int64(new_global_step), name=name)


class ConditionalAccumulator(ConditionalAccumulatorBase):
    def __init__(
        self,
        dtype: Any,
        shape: Any = None,
        shared_name: str | None = None,
        name: str | None = "conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        attrs = {"dtype": dtype, "shape": shape, "shared_name": shared_name, "reduction_type": reduction_type}
        super().__init__(dtype, shape, raw.ResourceConditionalAccumulator(name=name, **attrs))

    def apply_grad(self, grad: Any, local_step: Any = 0, name: str | None = None) -> Operation:
        grad = convert_to_tensor(grad, self._dtype)
        grad.shape.assert_is_compatible_with(self._shape)
        return self._emit("AccumulatorApplyGradient", _int64(local_step), grad, name=name)

    def take_grad(self, num_required: Any, name: str | None = None) -> Tensor:
        combined = self._emit("AccumulatorTakeGradient", num_required, dtype=self._dtype, name=name)
        combined.set_shape(self._shape)
        return combined


class SparseConditionalAccumulator(ConditionalAccumulatorBase):
    def __init__(
        self,
        dtype: Any,
        shape: Any = None,
        shared_name: str | None = None,
        name: str | None = "sparse_conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        attrs = {"dtype": dtype, "shape": shape, "shared_name": shared_name, "reduction_type": reduction_type}
        super().__init__(dtype, shape, raw.SparseConditionalAccumulator(name=name, **attrs))

    def apply_grad(
        self,
        grad_indices: Any,
        grad_values: Any,
        grad_shape: Any = None,
        local_step: Any = 0,
        name: str | None = None,
    ) -> Operation:
        return self._emit(
            "SparseAccumulatorApplyGradient",
            _int64(local_step),
            _int64(grad_indices),
            convert_to_tensor(grad_values, self._dtype),
            _int64([] if grad_shape is None else grad_shape),
            has_known_shape=grad_shape is not None,
            name=name,
        )

    def apply_indexed_slices_grad(self, grad: Any, local_step: Any = 0, name: str | None = None) -> Operation:
        return self.apply_grad(grad.indices, grad.values, grad.dense_shape, local_step, name)

    def take_grad(self, num_required: Any, name: str | None = None) -> TakenSlices:
        return TakenSlices(
            *self._emit("SparseAccumulatorTakeGradient", num_required, dtype=self._dtype, name=name)
        )

    def take_indexed_slices_grad(self, num_required: Any, name: str | None = None) -> IndexedSlices:
        indices, values, shape = self.take_grad(num_required, name)
        return IndexedSlices(values, indices, shape)
