"""GIF, through Pillow."""

import io
import struct

import numpy as np

from stillflow.formats.images.limits import check_size


def decode(data: bytes) -> np.ndarray:
    """Every frame as it is shown, in RGB."""
    from PIL import GifImagePlugin, Image, ImageSequence

    try:
        animation = GifImagePlugin.GifImageFile(io.BytesIO(data))
        check_size(animation.n_frames, animation.height, animation.width, 3)
        return np.stack([np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(animation)])
    except (OSError, SyntaxError, EOFError, IndexError, struct.error, Image.DecompressionBombError) as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from None
