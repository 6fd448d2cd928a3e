"""Constants, placeholders, and ops that pass a value on unchanged."""

from typing import Any, NoReturn

from stillflow.base import shapes
from stillflow.base.errors import InvalidArgumentError
from stillflow.base.facts import Unfed
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import Trait, gradient, kernel, no_gradient, structural
from stillflow.graph.shape_query import ShapeQuery, from_shape_attr, same_as_input

structural("Const", shape=lambda s: s.attrs["value"].shape)
structural("NoOp", shape=None)
structural("Identity", "RefIdentity", shape=same_as_input, traits=Trait.ALIAS)
no_gradient("Const", "Placeholder", "PlaceholderV2", "StopGradient")


@kernel("Placeholder", "PlaceholderV2", shape=from_shape_attr, host=True)
def _unfed(k: Kernel) -> NoReturn:
    shape = k.attrs["shape"]
    raise InvalidArgumentError.of(
        f"You must feed a value for placeholder tensor {k.op.name!r} with dtype {k.attrs['dtype'].name}"
        + ("" if shape is None else f" and shape {shapes.show(shape)}"),
        k.op,
        Unfed(k.op.name),
    )


def _default_shape(s: ShapeQuery) -> shapes.Shape:
    shapes.merge(s.shapes[0], s.attrs["shape"])
    return s.attrs["shape"]


structural("PlaceholderWithDefault", shape=_default_shape, traits=Trait.ALIAS)


@kernel(
    "StopGradient",
    "PreventGradient",
    "Snapshot",
    "DeepCopy",
    "GuaranteeConst",
    shape=same_as_input,
    traits=Trait.VIEW,
)
def _same(k: Kernel, x: Array) -> Array:
    return x


# Small values are not worth recomputing, and XLA cannot have a barrier in a loop that has only such.
_SMALLEST_BEHIND_A_BARRIER = 1 << 10


@kernel("IdentityN", shape=lambda s: list(s.shapes))
def _all_same(k: Kernel, *values: Array) -> tuple[Array, ...]:
    if k.traced and k.attrs.get("_barrier") and max(x.size for x in values) >= _SMALLEST_BEHIND_A_BARRIER:
        return k.lax.optimization_barrier(values)
    return values


@gradient("Identity", "RefIdentity", "IdentityN", "PlaceholderWithDefault", "Snapshot", "GuaranteeConst")
def _pass_gradients(op: Operation, *grads: Any) -> tuple[Any, ...]:
    return grads


@gradient("PreventGradient")
def _refuse_gradient(op: Operation, grad: Any) -> NoReturn:
    raise LookupError(f"Gradient explicitly disabled. Reason: {op.attrs['message']}\n{op.describe()}")
