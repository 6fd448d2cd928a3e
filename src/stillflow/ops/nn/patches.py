"""Copying each window of an image or volume into the channel axis."""

from stillflow.base import shapes
from stillflow.base.errors import UnimplementedError
from stillflow.base.shapes import Shape
from stillflow.graph.basics import shape_of
from stillflow.graph.emit import emit, raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.nn import windows
from stillflow.ops.nn.windows import Window


def _patches_shape(s: ShapeQuery) -> Shape:
    batch, *lengths, channels = windows.image_shape(s)
    sizes = windows.per_axis(s.op, "ksizes")[1:-1]
    return (batch, *windows.output_sizes(s, tuple(lengths), sizes), shapes.multiply_dims(channels, *sizes))


@kernel("ExtractImagePatches", "ExtractVolumePatches", shape=_patches_shape)
def _patches(k: Kernel, x: Array) -> Array:
    try:
        windows.check_spatial_only(k.op, "ksizes", "strides", "rates")
    except ValueError as error:
        raise UnimplementedError.of(str(error), k.op) from None
    window = Window(k, x.shape, tuple(k.attrs["ksizes"][1:-1]))
    if window.is_empty:
        return k.xp.zeros(window.output_shape(window.tap_count * x.shape[-1]), x.dtype)
    return k.xp.concatenate(window.taps(x), axis=-1)


@gradient("ExtractImagePatches", "ExtractVolumePatches")
def _patches_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    """Takes patches of the pixels' numbers to learn where each came from. Padding is number 0."""
    shape = shape_of(op.inputs[0])
    batch, lengths, channels = shape[0], shape[1:-1], shape[-1]
    pixels = raw.Prod(lengths, 0)
    numbers = raw.Reshape(raw.Range(1, pixels + 1, 1), raw.ConcatV2([[1], lengths, [1]], 0))
    sources = emit(op.type, numbers, ksizes=op.attrs["ksizes"], **windows.window_attrs(op))
    sources = raw.Reshape(sources, [-1])
    by_source = raw.Transpose(raw.Reshape(grad, [batch, raw.Size(sources), channels]), [1, 0, 2])
    sums = raw.UnsortedSegmentSum(by_source, sources - 1, pixels)
    return [raw.Reshape(raw.Transpose(sums, [1, 0, 2]), shape)]
