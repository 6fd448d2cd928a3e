"""The base of the invertible functions that transform distributions."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from stillflow.api.array.creation import ones, zeros
from stillflow.api.assertions import assert_positive
from stillflow.api.grouping import with_dependencies
from stillflow.base import dtypes, nest
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.distributions.distribution import not_defined
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import cast, rank_of, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.flow.context import is_within
from stillflow.graph.graph import get_default_graph
from stillflow.graph.inference import constant_value
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name.lstrip("_")).lower()


def _key(direction: str, x: Tensor, conditions: dict[str, Any]) -> Any:
    """Conditions are told apart by identity: they may be arrays or dictionaries."""
    flat = nest.flatten(conditions)
    return direction, x, str(nest.map_structure(lambda _: None, conditions)), tuple(map(id, flat))


class Bijector:
    """A subclass defines `_forward`, `_inverse` and the log determinant of either's Jacobian.

    A bijector remembers what it has mapped, so the density of a distribution's own sample needs no inverse.
    """

    name = Stored()
    dtype = Stored()
    graph_parents = Stored()
    is_constant_jacobian = Stored()
    validate_args = Stored()
    forward_min_event_ndims = Stored()
    inverse_min_event_ndims = Stored()
    _is_injective = True

    def __init__(
        self,
        graph_parents: Sequence[Tensor] | None = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        dtype: Any = None,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str | None = None,
    ) -> None:
        ranks = [rank for rank in (forward_min_event_ndims, inverse_min_event_ndims) if rank is not None]
        if not ranks:
            raise ValueError(
                "Must specify at least one of `forward_min_event_ndims` and `inverse_min_event_ndims`."
            )
        if not all(isinstance(rank, int) for rank in ranks):
            raise TypeError(f"The least ranks of events must be ints, not {ranks}.")
        if min(ranks) < 0:
            raise ValueError(f"The least ranks of events cannot be negative: {ranks}.")
        self._forward_min_event_ndims, self._inverse_min_event_ndims = ranks[0], ranks[-1]
        self._graph_parents = list(graph_parents or ())
        self._is_constant_jacobian, self._validate_args, self._dtype = (
            is_constant_jacobian,
            validate_args,
            dtype,
        )
        self._name = name or _snake_case(type(self).__name__)
        self._mapped: dict[Any, tuple[Tensor, Any]] = {}

    _forward, _inverse = not_defined("forward"), not_defined("inverse")
    _forward_log_det_jacobian = not_defined("forward_log_det_jacobian")
    _inverse_log_det_jacobian = not_defined("inverse_log_det_jacobian")

    @contextlib.contextmanager
    def _name_scope(self, name: str | None = None, values: Sequence[Any] | None = None) -> Iterator[str]:
        with name_scope(self.name), name_scope(name, values=[*(values or ()), *self.graph_parents]) as scope:
            yield scope

    def _maybe_assert_dtype(self, x: Tensor) -> None:
        if self.dtype is not None and self.dtype.base_dtype != x.dtype.base_dtype:
            raise TypeError(f"Input had dtype {x.dtype.name} but expected {self.dtype.name}.")

    def _checked(self, x: Tensor, *positive: Tensor) -> Tensor:
        """`x`, after a check of its domain if arguments are validated."""
        return with_dependencies(list(map(assert_positive, positive)), x) if self.validate_args else x

    def _apply(self, direction: str, back: str, given: Any, name: str, conditions: dict[str, Any]) -> Any:
        with self._name_scope(name, [given]):
            x = convert_to_tensor(given, name="x")
            self._maybe_assert_dtype(x)
            known, _ = self._mapped.get(_key(direction, x, conditions), (None, None))
            # What was computed in a branch or a loop does not exist outside it.
            if known is not None and is_within(get_default_graph().scope.flow, known.context):
                return known
            y = getattr(self, f"_{direction}")(x, **conditions)
            if self._is_injective and isinstance(y, Tensor):
                # The conditions are kept alive, so that their ids stay theirs.
                self._mapped[_key(direction, x, conditions)] = y, conditions
                self._mapped[_key(back, y, conditions)] = x, conditions
            return y

    def _call_forward(self, x: Any, name: str, **kwargs: Any) -> Any:
        return self._apply("forward", "inverse", x, name, kwargs)

    def _call_inverse(self, y: Any, name: str, **kwargs: Any) -> Any:
        return self._apply("inverse", "forward", y, name, kwargs)

    def _log_det(
        self, direction: str, back: str, given: Any, event_ndims: Any, name: str, conditions: dict[str, Any]
    ) -> Any:
        least = getattr(self, f"{direction}_min_event_ndims")
        with self._name_scope(name, [given]):
            x, rank = convert_to_tensor(given, name="x"), convert_to_tensor(event_ndims, dtypes.int32)
            self._maybe_assert_dtype(x)
            if (known := constant_value(rank)) is not None and known < least:
                raise ValueError(f"event_ndims ({known}) must be at least {least} for {self.name}.")
            try:
                found = getattr(self, f"_{direction}_log_det_jacobian")(x, **conditions)
            except NotImplementedError:
                if not self._is_injective:
                    raise
                image = self._apply(direction, back, x, direction, conditions)
                found = -getattr(self, f"_{back}_log_det_jacobian")(image, **conditions)
            # The event's axes beyond the least. A constant Jacobian counts once for each place in them.
            places = ones(shape_of(x)[rank_of(x) - rank : rank_of(x) - least], x.dtype.base_dtype)
            axes = raw.Range(least - rank, 0, 1)
            return nest.map_structure(
                lambda part: raw.Sum(places * cast(convert_to_tensor(part), places.dtype), axes), found
            )

    def _call_forward_log_det_jacobian(self, x: Any, event_ndims: Any, name: str, **kwargs: Any) -> Any:
        return self._log_det("forward", "inverse", x, event_ndims, name, kwargs)

    def _call_inverse_log_det_jacobian(self, y: Any, event_ndims: Any, name: str, **kwargs: Any) -> Any:
        return self._log_det("inverse", "forward", y, event_ndims, name, kwargs)

    def forward(self, x: Any, name: str = "forward") -> Any:
        return self._call_forward(x, name)

    def inverse(self, y: Any, name: str = "inverse") -> Any:
        return self._call_inverse(y, name)

    def forward_log_det_jacobian(
        self, x: Any, event_ndims: Any, name: str = "forward_log_det_jacobian"
    ) -> Any:
        return self._call_forward_log_det_jacobian(x, event_ndims, name)

    def inverse_log_det_jacobian(
        self, y: Any, event_ndims: Any, name: str = "inverse_log_det_jacobian"
    ) -> Any:
        return self._call_inverse_log_det_jacobian(y, event_ndims, name)

    def _forward_event_shape(self, input_shape: TensorShape) -> TensorShape:
        return input_shape

    def _inverse_event_shape(self, output_shape: TensorShape) -> TensorShape:
        return output_shape

    def _forward_event_shape_tensor(self, input_shape: Tensor) -> Tensor:
        return input_shape

    def _inverse_event_shape_tensor(self, output_shape: Tensor) -> Tensor:
        return output_shape

    def forward_event_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape(self._forward_event_shape(TensorShape(input_shape)))

    def inverse_event_shape(self, output_shape: Any) -> TensorShape:
        return TensorShape(self._inverse_event_shape(TensorShape(output_shape)))

    def forward_event_shape_tensor(
        self, input_shape: Any, name: str = "forward_event_shape_tensor"
    ) -> Tensor:
        with self._name_scope(name, [input_shape]):
            return self._forward_event_shape_tensor(convert_to_tensor(input_shape, dtypes.int32))

    def inverse_event_shape_tensor(
        self, output_shape: Any, name: str = "inverse_event_shape_tensor"
    ) -> Tensor:
        with self._name_scope(name, [output_shape]):
            return self._inverse_event_shape_tensor(convert_to_tensor(output_shape, dtypes.int32))


class ConditionalBijector(Bijector):
    """Hands further keyword arguments on to the private methods."""

    def forward(self, x: Any, name: str = "forward", **condition_kwargs: Any) -> Any:
        return self._call_forward(x, name, **condition_kwargs)

    def inverse(self, y: Any, name: str = "inverse", **condition_kwargs: Any) -> Any:
        return self._call_inverse(y, name, **condition_kwargs)

    def forward_log_det_jacobian(
        self, x: Any, event_ndims: Any, name: str = "forward_log_det_jacobian", **condition_kwargs: Any
    ) -> Any:
        return self._call_forward_log_det_jacobian(x, event_ndims, name, **condition_kwargs)

    def inverse_log_det_jacobian(
        self, y: Any, event_ndims: Any, name: str = "inverse_log_det_jacobian", **condition_kwargs: Any
    ) -> Any:
        return self._call_inverse_log_det_jacobian(y, event_ndims, name, **condition_kwargs)


class VolumePreserving(Bijector):
    """Only moves elements about."""

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return zeros([], x.dtype.base_dtype)

    _inverse_log_det_jacobian = _forward_log_det_jacobian
