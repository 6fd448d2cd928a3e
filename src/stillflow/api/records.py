"""`tf.python_io`: reading and writing TFRecord files from Python."""

import dataclasses
import zlib
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from stillflow.base.errors import InvalidArgumentError
from stillflow.base.files import PathLike
from stillflow.formats.compression import window_bits
from stillflow.formats.records import RecordWriter, read_records


class TFRecordCompressionType:
    NONE = 0
    ZLIB = 1
    GZIP = 2


@dataclasses.dataclass
class TFRecordOptions:
    compression_type: Any = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    compression_type_map: ClassVar[dict[int, str]] = {
        TFRecordCompressionType.NONE: "",
        TFRecordCompressionType.ZLIB: "ZLIB",
        TFRecordCompressionType.GZIP: "GZIP",
    }

    def __post_init__(self) -> None:
        self.get_compression_type_string(self.compression_type)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        name = cls.compression_type_map.get(kind, kind) if kind else ""
        if name not in cls.compression_type_map.values():
            raise ValueError(f"Not a valid compression_type: {kind!r}. Use 'GZIP', 'ZLIB' or ''.")
        return name


def _compressor(options: Any) -> Any:
    if not isinstance(options, TFRecordOptions):
        options = TFRecordOptions(options)
    if not (compression := options.get_compression_type_string(options)):
        return None
    # TensorFlow's window_bits may already include GZIP's framing, above the size's four bits.
    bits = window_bits(compression, (options.window_bits or zlib.MAX_WBITS) % 16)
    settings = {
        "level": options.compression_level,
        "method": options.compression_method,
        "memLevel": options.mem_level,
        "strategy": options.compression_strategy,
    }
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    try:
        return zlib.compressobj(wbits=bits, **given)
    except ValueError:
        raise InvalidArgumentError.of(f"zlib does not accept {options}") from None


class TFRecordWriter(RecordWriter):
    def __init__(self, path: PathLike, options: Any = None) -> None:
        super().__init__(path, _compressor(options))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def tf_record_iterator(path: PathLike, options: Any = None) -> Iterator[bytes]:
    return read_records(path, TFRecordOptions.get_compression_type_string(options))
