"""tifffile of 2019, and the copy that scikit-image had."""

from typing import Any

import tifffile


def _compression(compress: int | str | tuple[str, int] | None) -> dict[str, Any]:
    """Today's arguments for `compress`: a level of zlib, a codec's name, or a name and a level."""
    if not compress:
        return {}
    if isinstance(compress, str):
        return {"compression": compress}
    codec, level = compress if isinstance(compress, (tuple, list)) else ("zlib", int(compress))
    return {"compression": codec, "compressionargs": {"level": level}}


def imwrite(file: Any, data: Any = None, shape: Any = None, dtype: Any = None, **options: Any) -> Any:
    compression = _compression(options.pop("compress", None))
    return tifffile.imwrite(file, data, shape=shape, dtype=dtype, **compression, **options)


def save(self: Any, data: Any = None, **options: Any) -> Any:
    """Uncompressed images of one shape, saved in turn, made one stack."""
    compression = _compression(options.pop("compress", None))
    options.setdefault("contiguous", not compression and not options.get("tile"))
    return self.write(data, **compression, **options)
