"""Images of different sizes or depths, where one shape is needed."""

from stillflow.base import shapes
from stillflow.diagnostics.errors.failure import Failure
from stillflow.diagnostics.graphs import located, nearest_upstream
from stillflow.graph.advice import Advice, guess

_DECODERS = ("DecodeJpeg", "DecodePng", "DecodeBmp", "DecodeGif")
_SIGNS = ("Shape mismatch in tuple component", "Input to reshape", "is not compatible with expected shape")
_RESIZE = "use tf.image.resize_images or resize_image_with_crop_or_pad: set_shape and reshape do not resize."


def mixed_sizes(failure: Failure) -> Advice | None:
    if not any(sign in failure.message for sign in _SIGNS):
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
