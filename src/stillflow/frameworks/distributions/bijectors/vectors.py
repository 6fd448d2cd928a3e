"""Bijectors that rearrange a vector's elements, or tie them to each other."""

from typing import Any

import numpy as np

from stillflow.api.array.creation import zeros
from stillflow.api.array.joining import concat
from stillflow.api.math.reductions import cumsum
from stillflow.api.nn.activations import log_softmax, softmax
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.distributions.bijectors.bijector import Bijector, VolumePreserving
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import shape_of, size_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_shape, constant_value
from stillflow.graph.tensor import Tensor


class Permute(VolumePreserving):
    permutation = Stored()

    def __init__(self, permutation: Any, validate_args: bool = False, name: str | None = None) -> None:
        self._permutation = convert_to_tensor(permutation, name="permutation")
        if not self.permutation.dtype.is_integer:
            raise TypeError(f"A permutation holds integers, not {self.permutation.dtype.name}.")
        known = constant_value(self.permutation)
        if known is not None and sorted(known) != list(range(known.size)):
            raise ValueError("A permutation must hold each index exactly once.")
        super().__init__(None, True, validate_args, forward_min_event_ndims=1, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        return raw.GatherV2(x, self.permutation, -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return raw.GatherV2(y, raw.InvertPermutation(self.permutation), -1)


def _resized(sizes: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """`sizes`, with `new` for the last ones, which must fit `old`. Either may hold a -1."""
    start = size_of(sizes) - size_of(old)
    return concat([sizes[:start], shape_of(raw.Reshape(raw.Reshape(zeros(sizes[start:]), old), new))], 0)


def _resized_statically(shape: TensorShape, old: Tensor, new: Tensor) -> TensorShape:
    if shape.ndims is None:
        return shape
    start, sizes = shape.ndims - old.shape.as_list()[0], constant_value(new)
    if sizes is not None and shape[start:].is_fully_defined():
        return shape[:start].concatenate(np.empty(shape[start:].as_list(), bool).reshape(sizes).shape)
    return shape[:start].concatenate(constant_shape(new))


class Reshape(VolumePreserving):
    def __init__(
        self,
        event_shape_out: Any,
        event_shape_in: Any = (-1,),
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        given = [convert_to_tensor(x, dtypes.int32) for x in (event_shape_in, event_shape_out)]
        self._event_shape_in, self._event_shape_out = given
        before, after = (x.shape.with_rank(1).num_elements() for x in given)
        if before is None or after is None:
            raise ValueError("The ranks of both events must be known while the graph is built.")
        super().__init__(None, True, validate_args, None, before, after, name)

    def _log_det(self, direction: str, back: str, given: Any, *_: Any) -> Tensor:
        """1.15 takes any `event_ndims` here."""
        return self._forward_log_det_jacobian(convert_to_tensor(given))

    def _forward_event_shape_tensor(self, input_shape: Tensor) -> Tensor:
        return _resized(input_shape, self._event_shape_in, self._event_shape_out)

    def _inverse_event_shape_tensor(self, output_shape: Tensor) -> Tensor:
        return _resized(output_shape, self._event_shape_out, self._event_shape_in)

    def _forward_event_shape(self, input_shape: TensorShape) -> TensorShape:
        return _resized_statically(input_shape, self._event_shape_in, self._event_shape_out)

    def _inverse_event_shape(self, output_shape: TensorShape) -> TensorShape:
        return _resized_statically(output_shape, self._event_shape_out, self._event_shape_in)

    def _forward(self, x: Tensor) -> Tensor:
        return raw.Reshape(x, self._forward_event_shape_tensor(shape_of(x)))

    def _inverse(self, y: Tensor) -> Tensor:
        return raw.Reshape(y, self._inverse_event_shape_tensor(shape_of(y)))


class SoftmaxCentered(Bijector):
    """The softmax of a vector and a zero."""

    def __init__(self, validate_args: bool = False, name: str = "softmax_centered") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=1, name=name)

    def _forward_event_shape(self, input_shape: TensorShape) -> TensorShape:
        return input_shape[:-1].concatenate([input_shape[-1] + 1])

    def _inverse_event_shape(self, output_shape: TensorShape) -> TensorShape:
        return output_shape[:-1].concatenate([output_shape[-1] - 1])

    def _forward_event_shape_tensor(self, input_shape: Tensor) -> Tensor:
        return concat([input_shape[:-1], input_shape[-1:] + 1], 0)

    def _inverse_event_shape_tensor(self, output_shape: Tensor) -> Tensor:
        return concat([output_shape[:-1], output_shape[-1:] - 1], 0)

    def _logits(self, x: Tensor) -> Tensor:
        return concat([x, raw.ZerosLike(x[..., :1])], -1)

    def _forward(self, x: Tensor) -> Tensor:
        return softmax(self._logits(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return raw.Log(y[..., :-1]) - raw.Log(y[..., -1:])

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return raw.Sum(log_softmax(self._logits(x)), -1)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -raw.Sum(raw.Log(y), -1)


class Ordered(Bijector):
    """From an increasing vector to its first element and the logarithms of its steps."""

    def __init__(self, validate_args: bool = False, name: str = "ordered") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=1, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        steps = x[..., 1:] - x[..., :-1]
        return concat([x[..., :1], raw.Log(self._checked(steps, steps))], -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return cumsum(concat([y[..., :1], raw.Exp(y[..., 1:])], -1), -1)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return raw.Sum(y[..., 1:], -1)
