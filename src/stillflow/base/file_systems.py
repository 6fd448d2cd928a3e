"""The few primitives that `base.files` needs, for local paths and for URLs. They raise OSError."""

import errno
import os
import re
import shutil
import stat
from datetime import datetime
from typing import IO, Any, NamedTuple

from stillflow.base.errors import UnimplementedError

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def _os_error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


class LocalFiles:
    listdir = staticmethod(os.listdir)
    remove = staticmethod(os.remove)
    replace = staticmethod(os.replace)
    rmtree = staticmethod(shutil.rmtree)

    def open(self, path: str, mode: str) -> IO[bytes]:
        return open(path, mode)

    def read(self, path: str) -> bytes:
        with open(path, "rb", buffering=0) as file:  # each system call saved is a wait for the GIL saved
            return file.read()

    def stat(self, path: str) -> FileStatistics:
        found = os.stat(path)
        return FileStatistics(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def mkdir(self, path: str, parents: bool) -> None:
        (os.makedirs if parents else os.mkdir)(path)


class RemoteFiles:
    """Any file system that fsspec knows."""

    def __init__(self, scheme: str, url: str) -> None:
        import fsspec

        try:
            self._system: Any = fsspec.filesystem(scheme)
        except (ImportError, ValueError) as error:
            message = f"File system scheme {scheme!r} not implemented (file: {url!r}): {error}"
            raise UnimplementedError.of(message) from None

    def open(self, path: str, mode: str) -> IO[bytes]:
        return self._system.open(path, mode)

    def read(self, path: str) -> bytes:
        return self._system.cat_file(path)

    def stat(self, path: str) -> FileStatistics:
        info = self._system.info(path)
        time = next((info[key] for key in ("mtime", "LastModified", "created") if info.get(key)), 0)
        seconds = time.timestamp() if isinstance(time, datetime) else float(time)
        return FileStatistics(info.get("size") or 0, int(seconds * 1e9), info["type"] == "directory")

    def listdir(self, path: str) -> list[str]:
        if not self._system.isdir(path):
            raise _os_error(errno.ENOENT)
        return [child.rstrip("/").rpartition("/")[2] for child in self._system.ls(path, detail=False)]

    def mkdir(self, path: str, parents: bool) -> None:
        self._system.mkdir(path, create_parents=parents)

    def remove(self, path: str) -> None:
        self._system.rm_file(path)

    def replace(self, source: str, target: str) -> None:
        if self._system.isdir(source):
            self._system.mv(source, target, recursive=True)
        else:
            # `mv` would read brackets in a name as a pattern.
            self._system.cp_file(source, target)
            self._system.rm_file(source)

    def rmtree(self, path: str) -> None:
        # `rm` would read brackets in a name as a pattern, and might remove something else.
        for name in self.listdir(path):
            child = f"{path.rstrip('/')}/{name}"
            (self.rmtree if self._system.isdir(child) else self.remove)(child)
        if self._system.exists(path):
            self._system.rmdir(path)


_LOCAL = LocalFiles()


def split_scheme(path: str) -> tuple[str, str]:
    """`"gs://a/b"` as `("gs://", "a/b")`; the first part is empty for a plain path."""
    end = found.end() if (found := _SCHEME.match(path)) else 0
    return path[:end], path[end:]


def locate(path: str) -> tuple[LocalFiles | RemoteFiles, str]:
    """The file system that holds `path`, and its name there."""
    scheme, rest = split_scheme(path)
    if scheme in ("", "file://"):
        return _LOCAL, rest
    return RemoteFiles(scheme.removesuffix("://"), path), path
