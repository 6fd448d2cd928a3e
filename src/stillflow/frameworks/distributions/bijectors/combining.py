"""Bijectors made of others, or of plain functions."""

from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.distributions.bijectors.bijector import Bijector
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.tensor import Tensor


class Invert(Bijector):
    bijector = Stored()

    def __init__(self, bijector: Bijector, validate_args: bool = False, name: str | None = None) -> None:
        if not bijector._is_injective:
            raise NotImplementedError(f"{bijector.name} has no single inverse.")
        self._bijector = bijector
        ranks = bijector.inverse_min_event_ndims, bijector.forward_min_event_ndims
        super().__init__(
            bijector.graph_parents,
            bijector.is_constant_jacobian,
            validate_args,
            bijector.dtype,
            *ranks,
            name or f"invert_{bijector.name}",
        )

    def _forward(self, x: Tensor, **kwargs: Any) -> Tensor:
        return self.bijector.inverse(x, **kwargs)

    def _inverse(self, y: Tensor, **kwargs: Any) -> Tensor:
        return self.bijector.forward(y, **kwargs)

    def _forward_log_det_jacobian(self, x: Tensor, **kwargs: Any) -> Tensor:
        return self.bijector.inverse_log_det_jacobian(x, self.forward_min_event_ndims, **kwargs)

    def _inverse_log_det_jacobian(self, y: Tensor, **kwargs: Any) -> Tensor:
        return self.bijector.forward_log_det_jacobian(y, self.inverse_min_event_ndims, **kwargs)

    def _forward_event_shape(self, input_shape: TensorShape) -> TensorShape:
        return self.bijector.inverse_event_shape(input_shape)

    def _inverse_event_shape(self, output_shape: TensorShape) -> TensorShape:
        return self.bijector.forward_event_shape(output_shape)

    def _forward_event_shape_tensor(self, input_shape: Tensor) -> Tensor:
        return self.bijector.inverse_event_shape_tensor(input_shape)

    def _inverse_event_shape_tensor(self, output_shape: Tensor) -> Tensor:
        return self.bijector.forward_event_shape_tensor(output_shape)


def _added_rank(link: Bijector) -> int:
    return link.inverse_min_event_ndims - link.forward_min_event_ndims


def _through_links(method: str) -> Callable[..., Any]:
    def through(self: "Chain", value: Any, **kwargs: Any) -> Any:
        for link in reversed(self.bijectors) if method.startswith("forward") else self.bijectors:
            value = getattr(link, method)(value, **kwargs.get(link.name, {}))
        return value

    return through


class Chain(Bijector):
    """Their composition: the last is applied first. Conditions are given under each link's name."""

    bijectors = Stored()

    def __init__(
        self,
        bijectors: Sequence[Bijector] | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._bijectors = links = list(bijectors or ())
        if not all(link._is_injective for link in links):
            raise NotImplementedError("Every bijector in a chain must have a single inverse.")
        types = {link.dtype.base_dtype for link in links if link.dtype is not None}
        if len(types) > 1:
            raise ValueError(f"The bijectors differ in type: {sorted(dtype.name for dtype in types)}.")
        needed = added = 0
        for link in reversed(links):
            needed = max(needed, link.forward_min_event_ndims - added)
            added += _added_rank(link)
        super().__init__(
            [parent for link in links for parent in link.graph_parents],
            all(link.is_constant_jacobian for link in links),
            validate_args,
            next(iter(types), None),
            needed,
            needed + added,
            name or ("_of_".join(["chain", *(link.name for link in links)]) if links else "identity"),
        )

    _forward, _inverse = _through_links("forward"), _through_links("inverse")
    _forward_event_shape = _through_links("forward_event_shape")
    _inverse_event_shape = _through_links("inverse_event_shape")
    _forward_event_shape_tensor = _through_links("forward_event_shape_tensor")
    _inverse_event_shape_tensor = _through_links("inverse_event_shape_tensor")

    def _forward_log_det_jacobian(self, x: Tensor, **kwargs: Any) -> Tensor:
        total, rank = zeros([], x.dtype.base_dtype), self.forward_min_event_ndims
        for link in reversed(self.bijectors):
            conditions = kwargs.get(link.name, {})
            total += link.forward_log_det_jacobian(x, rank, **conditions)
            x, rank = link.forward(x, **conditions), rank + _added_rank(link)
        return total

    def _inverse_log_det_jacobian(self, y: Tensor, **kwargs: Any) -> Tensor:
        total, rank = zeros([], y.dtype.base_dtype), self.inverse_min_event_ndims
        for link in self.bijectors:
            conditions = kwargs.get(link.name, {})
            total += link.inverse_log_det_jacobian(y, rank, **conditions)
            y, rank = link.inverse(y, **conditions), rank - _added_rank(link)
        return total


class Inline(Bijector):
    def __init__(
        self,
        forward_fn: Any = None,
        inverse_fn: Any = None,
        inverse_log_det_jacobian_fn: Any = None,
        forward_log_det_jacobian_fn: Any = None,
        forward_event_shape_fn: Any = None,
        forward_event_shape_tensor_fn: Any = None,
        inverse_event_shape_fn: Any = None,
        inverse_event_shape_tensor_fn: Any = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str = "inline",
    ) -> None:
        super().__init__(
            None,
            is_constant_jacobian,
            validate_args,
            None,
            forward_min_event_ndims,
            inverse_min_event_ndims,
            name,
        )
        methods = {
            "_forward": forward_fn,
            "_inverse": inverse_fn,
            "_forward_log_det_jacobian": forward_log_det_jacobian_fn,
            "_inverse_log_det_jacobian": inverse_log_det_jacobian_fn,
            "_forward_event_shape": forward_event_shape_fn,
            "_inverse_event_shape": inverse_event_shape_fn,
            "_forward_event_shape_tensor": forward_event_shape_tensor_fn,
            "_inverse_event_shape_tensor": inverse_event_shape_tensor_fn,
        }
        vars(self).update({key: function for key, function in methods.items() if function is not None})
