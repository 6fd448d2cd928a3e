"""`tf.gfile`: its file object, and the functions of `base.files` under their older parameter names."""

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any, Self

from stillflow.base import errors, files
from stillflow.base.arguments import renamed
from stillflow.base.file_systems import FileStatistics
from stillflow.base.files import PathLike
from stillflow.base.named import named
from stillflow.base.text import as_bytes

_MODES = ("r", "w", "a", "r+", "w+", "a+")


def _close(name: PathLike, file: IO[bytes]) -> None:
    with files.reporting(name):
        file.close()


class GFile:
    """A file that opens on first use. It reads str or bytes as its mode says, and writes either."""

    _reader: IO[bytes] | None = None
    _writer: IO[bytes] | None = None

    def __init__(self, name: PathLike, mode: str = "r") -> None:
        self.name, self.mode = name, mode
        self._access = mode.replace("b", "")
        if self._access not in _MODES:
            raise errors.InvalidArgumentError.of(f"mode is not {' or '.join(map(repr, _MODES))}: {mode!r}")

    def readable(self) -> bool:
        return self._access not in ("w", "a")

    def writable(self) -> bool:
        return self._access != "r"

    def seekable(self) -> bool:
        return True

    @contextlib.contextmanager
    def _reading(self) -> Iterator[IO[bytes]]:
        if not self.readable():
            raise errors.PermissionDeniedError.of(f"File isn't open for reading: {self.name!r}")
        if self._reader is None:
            self._reader = files.open_file(self.name)
        with files.reporting(self.name):
            yield self._reader

    @contextlib.contextmanager
    def _writing(self) -> Iterator[IO[bytes]]:
        if not self.writable():
            raise errors.PermissionDeniedError.of(f"File isn't open for writing: {self.name!r}")
        if self._writer is None:
            self._writer = files.open_file(self.name, "ab" if "a" in self._access else "wb")
            # Held from outside, the file's parts are not collected before it is closed.
            self._closer = weakref.finalize(self, _close, self.name, self._writer)
            self._closer.atexit = False
        with files.reporting(self.name):
            yield self._writer

    def _decoded(self, content: bytes) -> Any:
        return content if "b" in self.mode else content.decode()

    def read(self, n: int | None = -1) -> Any:
        with self._reading() as file:
            content = file.read(-1 if n is None else n)
        try:
            return self._decoded(content)
        except UnicodeDecodeError:
            # Python 2 programs open images and graphs with "r". Text in another encoding has no zero byte.
            if b"\0" in content:
                return content
            raise

    def readline(self) -> Any:
        """The next line. As in TensorFlow, carriage returns are dropped in every mode."""
        with self._reading() as file:
            return self._decoded(file.readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: str | bytes) -> None:
        with self._writing() as file:
            file.write(file_content if isinstance(file_content, memoryview) else as_bytes(file_content))

    def size(self) -> int:
        return files.stat(self.name).length

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        offset = renamed("offset", offset, "position", position)
        if offset is None:
            raise TypeError("seek(): offset argument required")
        if whence not in (0, 1, 2):
            message = f"Invalid whence argument: {whence}. Valid values are 0, 1, or 2."
            raise errors.InvalidArgumentError.of(message)
        with self._reading() as file:
            size = self.size()
            target = offset + (0, file.tell(), size)[whence]
            if target > size:
                raise errors.OutOfRangeError.of(f"{self.name!r}; reached end of file")
            file.seek(target)

    def tell(self) -> int:
        with self._reading() if self.readable() else self._writing() as file:
            return file.tell()

    def flush(self) -> None:
        if self._writer is not None:
            with self._writing() as file:
                file.flush()

    def close(self) -> None:
        reader, writer, self._reader, self._writer = self._reader, self._writer, None, None
        if reader is not None:
            reader.close()
        if writer is not None:
            self._closer.detach()
            _close(self.name, writer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        # Programs write `GFile(path, "w").write(text)`, and some file systems store only on closing.
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__


FileIO = GFile


@named("get_matching_files")
def glob(pattern: PathLike | Iterable[PathLike]) -> list[str]:
    patterns = [pattern] if isinstance(pattern, PathLike) else pattern
    return [path for each in patterns for path in files.glob(each)]


def get_matching_files(filename: PathLike | Iterable[PathLike]) -> list[str]:
    return glob(filename)


def file_exists(filename: PathLike) -> bool:
    return files.exists(filename)


def is_directory(dirname: PathLike) -> bool:
    return files.isdir(dirname)


def list_directory(dirname: PathLike) -> list[str]:
    return files.listdir(dirname)


def create_dir(dirname: PathLike) -> None:
    files.mkdir(dirname)


def recursive_create_dir(dirname: PathLike) -> None:
    files.makedirs(dirname)


def delete_file(filename: PathLike) -> None:
    files.remove(filename)


def delete_recursively(dirname: PathLike) -> None:
    files.rmtree(dirname)


def copy(oldpath: PathLike, newpath: PathLike, overwrite: bool = False) -> None:
    files.copy(oldpath, newpath, overwrite)


def rename(oldname: PathLike, newname: PathLike, overwrite: bool = False) -> None:
    files.rename(oldname, newname, overwrite)


def stat(filename: PathLike) -> FileStatistics:
    return files.stat(filename)


def walk(top: PathLike, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    return files.walk(top, in_order)


def read_file_to_string(filename: PathLike, binary_mode: bool = False) -> Any:
    with GFile(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: PathLike, file_content: str | bytes) -> None:
    with GFile(filename, "w") as file:
        file.write(file_content)


def atomic_write_string_to_file(filename: PathLike, contents: str | bytes, overwrite: bool = True) -> None:
    files.check_target(filename, overwrite)
    files.write_atomically(filename, contents)
