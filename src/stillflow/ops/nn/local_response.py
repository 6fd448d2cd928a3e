"""Local response normalization, across neighbouring channels."""

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.nn.numerics import widened


def _images_shape(s: ShapeQuery) -> Shape:
    return shapes.with_rank(shapes.merge(*s.shapes), 4)


def _neighbour_sums(k: Kernel, x: Array) -> Array:
    channels = x.shape[-1]
    radius = min(k.attrs["depth_radius"], channels)
    if radius < 0:
        raise ValueError(f"depth_radius must not be negative, but is {radius}")
    padded = k.xp.pad(x, [(0, 0)] * 3 + [(radius, radius)])
    return sum(padded[..., start : start + channels] for start in range(2 * radius + 1))


def _norm(k: Kernel, x: Array) -> Array:
    return k.attrs["bias"] + k.attrs["alpha"] * _neighbour_sums(k, x * x)


def _inverse_power(k: Kernel, norm: Array) -> Array:
    """The two exponents that models use need only square roots, which are much faster than a power."""
    beta = k.attrs["beta"]
    if beta not in (0.5, 0.75):
        return norm**-beta
    inverse_root = 1 / k.xp.sqrt(norm)
    return inverse_root if beta == 0.5 else inverse_root * k.xp.sqrt(inverse_root)


@kernel("LRN", shape=_images_shape)
def _normalize(k: Kernel, x: Array) -> Array:
    x = widened(x)
    return x * _inverse_power(k, _norm(k, x))


@gradient("LRN")
def _normalize_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    attrs = {name: op.attrs[name] for name in ("depth_radius", "bias", "alpha", "beta")}
    return [raw.LRNGrad(grad, op.inputs[0], op.outputs[0], **attrs)]


@kernel("LRNGrad", shape=_images_shape)
def _normalize_grad(k: Kernel, grad: Array, x: Array, y: Array) -> Array:
    grad, x, y = map(widened, (grad, x, y))
    norm = _norm(k, x)
    through_norm = 2 * k.attrs["alpha"] * k.attrs["beta"] * x * _neighbour_sums(k, grad * y / norm)
    return grad * _inverse_power(k, norm) - through_norm
