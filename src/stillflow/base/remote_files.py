"""The primitives of `base.file_systems` for URLs, through fsspec's drivers."""

import contextlib
import errno
import io
import traceback
from collections.abc import Callable
from datetime import datetime
from typing import IO, Any

from stillflow.base.file_systems import FileStatistics, os_error

# Drivers take long over each read, however small.
_BUFFER_BYTES = 1 << 18


def request(method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Calls a driver. Each has classes of its own for a failed request, which become OSError here."""
    try:
        return method(*arguments, **options)
    except Exception as error:
        # The driver's frames hold the error, and through it the caller's file, which a program may drop
        # without closing and expect to be stored.
        traceback.clear_frames(error.__traceback__)
        if isinstance(error, (OSError, MemoryError)):
            raise
        raise OSError(errno.EIO, f"{type(error).__name__}: {error}") from error


class _Download(io.RawIOBase):
    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return request(self._file.seek, offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        content = request(self._file.read, len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return request(self._file.read)

    def close(self) -> None:
        self._file.close()
        super().close()


def buffered(file: Any) -> IO[bytes]:
    return io.BufferedReader(_Download(file), _BUFFER_BYTES)


class RemoteFiles:
    """A file system with folders and renames, as fsspec presents it."""

    is_object_store = False

    def __init__(self, driver: Any) -> None:
        self._driver = driver

    def open(self, path: str, mode: str) -> IO[bytes]:
        return request(self._driver.open, path, mode)

    def read(self, path: str) -> bytes:
        return request(self._driver.cat_file, path)

    def stat(self, path: str) -> FileStatistics:
        info = request(self._driver.info, path)
        time = next((info[key] for key in ("mtime", "LastModified", "created") if info.get(key)), 0)
        seconds = time.timestamp() if isinstance(time, datetime) else float(time)
        return FileStatistics(info.get("size") or 0, int(seconds * 1e9), info["type"] == "directory")

    def _key(self, path: str) -> str:
        """As the driver names `path` in its listings."""
        return self._driver._strip_protocol(path).rstrip("/")

    def entries(self, path: str) -> dict[str, bool]:
        listed = {each["name"].rstrip("/"): each for each in request(self._driver.ls, path, detail=True)}
        # A folder's marker is listed under the folder's own name.
        listed.pop(self._key(path), None)
        return {name.rpartition("/")[2]: each["type"] == "directory" for name, each in listed.items()}

    def mkdir(self, path: str, parents: bool) -> None:
        request(self._driver.mkdir, path, create_parents=parents)

    def remove(self, path: str) -> None:
        request(self._driver.rm_file, path)

    def copy(self, source: str, target: str) -> None:
        request(self._driver.cp_file, source, target)

    def _check_place(self, target: str, for_folder: bool) -> None:
        """Refuses what a local rename refuses."""
        with contextlib.suppress(FileNotFoundError):
            if self.stat(target).is_directory != for_folder:
                raise os_error(errno.ENOTDIR if for_folder else errno.EISDIR)
            if for_folder and self.entries(target):
                raise os_error(errno.ENOTEMPTY)

    def replace(self, source: str, target: str) -> None:
        is_folder = self.stat(source).is_directory
        # A move is a copy and a removal, so one onto or into itself would remove everything.
        if self._key(source) == self._key(target):
            return
        if self._key(target).startswith(f"{self._key(source)}/"):
            raise os_error(errno.EINVAL)
        self._check_place(target, is_folder)
        # The driver's `mv` and `rm` would read brackets in a name as a pattern.
        if is_folder:
            self._copy_folder(source.rstrip("/"), target.rstrip("/"))
            self.rmtree(source)
        else:
            self.copy(source, target)
            request(self._driver.rm_file, source)

    def _copy_folder(self, source: str, target: str) -> None:
        with contextlib.suppress(FileExistsError):
            self.mkdir(target, parents=True)
        for name, is_folder in self.entries(source).items():
            (self._copy_folder if is_folder else self.copy)(f"{source}/{name}", f"{target}/{name}")

    def rmtree(self, path: str) -> None:
        if not self.stat(path).is_directory:
            raise os_error(errno.ENOTDIR)
        for name, is_folder in self.entries(path).items():
            (self.rmtree if is_folder else self.remove)(f"{path.rstrip('/')}/{name}")
        with contextlib.suppress(FileNotFoundError):
            request(self._driver.rmdir, path)

    def sync(self, path: str) -> None:
        """A server has what it has acknowledged."""
