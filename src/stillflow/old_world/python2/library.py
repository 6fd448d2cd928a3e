"""Files, pickles and CSV as Python 2 had them, when text and bytes were one type."""

import builtins
import csv
import io
import os
import pickle
from collections.abc import Iterable
from typing import Any

_LOSSLESS: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape"}


def as_bytes(data: Any) -> Any:
    return data.encode(**_LOSSLESS) if isinstance(data, str) else data


def as_text(data: Any) -> Any:
    return data.decode(**_LOSSLESS) if isinstance(data, bytes) else data


class _TextFile(io.TextIOWrapper):
    def write(self, data: Any) -> int:
        return super().write(data if isinstance(data, str) else as_text(bytes(data)))


class _BinaryFile(io.BufferedWriter):
    def write(self, data: Any) -> int:
        return super().write(as_bytes(data))


def open(name: Any, mode: str = "r", buffering: int = -1, **options: Any) -> Any:
    """A file that is written with text or bytes alike. Text that is not UTF-8 keeps its bytes."""
    if options:
        return builtins.open(name, mode, buffering, **options)
    binary_mode = (mode.translate(str.maketrans("", "", "btU")) or "r") + "b"
    file: Any = builtins.open(name, binary_mode)  # noqa: SIM115
    if "b" in mode:
        return _BinaryFile(file.detach()) if isinstance(file, io.BufferedWriter) else file
    newline = None if "U" in mode or os.linesep != "\n" else "\n"
    return _TextFile(file, newline=newline, line_buffering=buffering in (0, 1), **_LOSSLESS)


def _binary(file: Any) -> Any:
    if not isinstance(file, io.TextIOWrapper):
        return file
    file.flush()
    return file.buffer


def dump(obj: Any, file: Any, protocol: int | None = None) -> None:
    pickle.dump(obj, _binary(file), protocol)


def load(file: Any, encoding: str = "latin1", **options: Any) -> Any:
    """Latin-1 keeps every byte of an old string, which is what NumPy's arrays need."""
    return pickle.load(_binary(file), encoding=encoding, **options)


def loads(data: Any, encoding: str = "latin1", **options: Any) -> Any:
    return pickle.loads(as_bytes(data), encoding=encoding, **options)


def reader(lines: Iterable[Any], *arguments: Any, **options: Any) -> Any:
    return csv.reader(map(as_text, lines), *arguments, **options)


def DictReader(lines: Iterable[Any], *arguments: Any, **options: Any) -> Any:
    return csv.DictReader(map(as_text, lines), *arguments, **options)


class _EitherBuffer(io.BytesIO):
    """Gives text back if only text was written."""

    _has_bytes = False

    def write(self, data: Any) -> int:
        self._has_bytes |= not isinstance(data, str)
        return super().write(as_bytes(data))

    def getvalue(self) -> Any:
        return super().getvalue() if self._has_bytes else as_text(super().getvalue())


def StringIO(initial: Any = None) -> Any:
    if initial is None:
        return _EitherBuffer()
    return io.StringIO(initial) if isinstance(initial, str) else io.BytesIO(initial)


def join(words: Iterable[str], sep: str = " ") -> str:
    return sep.join(words)


def setdefaultencoding(encoding: str) -> None:
    """Programs called this to get UTF-8, which is the default now."""
