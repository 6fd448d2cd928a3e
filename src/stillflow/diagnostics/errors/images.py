"""Images of different sizes or depths, where one shape is needed."""

from collections.abc import Sequence

from stillflow.base import shapes
from stillflow.base.facts import UnexpectedShape
from stillflow.diagnostics.errors.failure import Failure
from stillflow.diagnostics.graphs import located, nearest_upstream
from stillflow.graph.advice import Advice, guess

_DECODERS = ("DecodeJpeg", "DecodePng", "DecodeBmp", "DecodeGif")
_RESIZE = "use tf.image.resize_images or resize_image_with_crop_or_pad: set_shape and reshape do not resize."


def mixed_sizes(failure: Failure) -> Advice | None:
    if not failure.is_bad_reshape and not isinstance(failure.fact, UnexpectedShape):
        return None
    op = failure.op
    for tensor, value in zip(op.inputs, failure.inputs):
        shape = getattr(value, "shape", ())
        wanted = tensor.static_shape if op.type.startswith("Queue") else op.outputs[0].static_shape
        if len(shape) != 3 or shapes.compatible(shape, wanted):
            continue
        if (decoder := nearest_upstream(tensor, _DECODERS)) is None:
            continue
        cause = f"this image is {shapes.show(shape)}, not {shapes.show(wanted)}"
        if wanted is not None and shape[:2] == wanted[-3:-1]:
            fix = f"pass channels={wanted[-1]} to {located(decoder)}."
            return Advice(f"{cause}: grey, colour and transparent images differ in their channels.", fix)
        return guess(f"{cause}: the files are not all of that size.", _RESIZE)
    return None


def unknown_size(components: Sequence[shapes.Shape]) -> Advice:
    position, shape = next(pair for pair in enumerate(components) if not shapes.is_known(pair[1]))
    cause = (
        f"a batch needs one known shape, and tensor {position} (counting from 0) has {shapes.show(shape)}."
    )
    if shapes.rank_of(shape) == 3:
        return Advice(
            f"{cause} An image's size is only known once it is read.",
            "decode with channels=3 and resize, or call set_shape if all the images have one size.",
        )
    return Advice(cause, "call set_shape or tf.reshape on it, or pass dynamic_pad=True if its length varies.")
