"""Files by path or URL. Paths may be str, bytes or PathLike; failures raise `tf.errors` classes."""

import collections
import contextlib
import errno
import fnmatch
import io
import os
import re
import shutil
from collections.abc import Callable, Iterator
from typing import IO, Any

from stillflow.base import errors
from stillflow.base.file_systems import FileStatistics, LocalFiles, locate, split_scheme
from stillflow.base.text import as_bytes, as_text, path_to_str

PathLike = str | bytes | os.PathLike

# fsspec raises these without an error number.
_ERRNO_BY_CLASS = {
    FileNotFoundError: errno.ENOENT,
    FileExistsError: errno.EEXIST,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
}
_WILDCARD = re.compile(r"[*?[\\]")


def as_path(path: PathLike) -> str:
    return as_text(path_to_str(path))


def is_local(path: PathLike) -> bool:
    return isinstance(locate(as_path(path))[0], LocalFiles)


def is_absolute(path: str) -> bool:
    return os.path.isabs(path) or bool(split_scheme(path)[0])


@contextlib.contextmanager
def reporting(path: PathLike) -> Iterator[None]:
    """Turns an OSError in the block into the `tf.errors` class for it, naming `path`."""
    try:
        yield
    except OSError as error:
        if error.errno is None and (code := _ERRNO_BY_CLASS.get(type(error))):
            error = OSError(code, os.strerror(code))
        raise errors.from_os_error(error, as_path(path)) from None


@contextlib.contextmanager
def _at(path: PathLike) -> Iterator[tuple[Any, str]]:
    name = as_path(path)
    if "\0" in name:
        raise errors.InvalidArgumentError.of(f"The path {name!r} contains a zero byte")
    with reporting(name):
        yield locate(name)


def open_file(path: PathLike, mode: str = "rb") -> IO[Any]:
    """A Python file object; text is UTF-8. Use it inside `reporting(path)` to translate later failures."""
    with _at(path) as (system, name):
        file = system.open(name, mode.replace("b", "") + "b")
    return file if "b" in mode else io.TextIOWrapper(file, "utf-8", newline="")


def read_bytes(path: PathLike) -> bytes:
    with _at(path) as (system, name):
        return system.read(name)


def write_buffers(file: IO[bytes], buffers: list[Any]) -> None:
    """Where it can, in one system call, during which other threads have the interpreter."""
    done = 0
    if isinstance(file, io.BufferedWriter) and hasattr(os, "writev"):
        file.flush()
        done = os.writev(file.fileno(), buffers)
    for buffer in buffers:
        if done < len(buffer):
            file.write(buffer[done:])
        done = max(done - len(buffer), 0)


def temporary_name(path: str) -> str:
    """A fresh name beside `path`, which no pattern that starts with `path`'s own name matches."""
    return os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.partial")


@contextlib.contextmanager
def atomic_write(path: PathLike, mode: str = "wb") -> Iterator[IO[Any]]:
    """A file that takes the place of `path` once the block has ended without an error."""
    with _at(path) as (system, name):
        temporary = temporary_name(name)
        try:
            with system.open(temporary, "wb") as file:
                if "b" in mode:
                    yield file
                else:
                    with io.TextIOWrapper(file, "utf-8", newline="") as text:
                        yield text
            system.replace(temporary, name)
        except BaseException:
            with contextlib.suppress(OSError):
                system.remove(temporary)
            raise


def write_atomically(path: PathLike, content: str | bytes) -> None:
    with atomic_write(path) as file:
        file.write(as_bytes(content))


def stat(path: PathLike) -> FileStatistics:
    with _at(path) as (system, name):
        return system.stat(name)


def _stat_if_there(path: PathLike) -> FileStatistics | None:
    try:
        return stat(path)
    except errors.UnimplementedError:
        raise
    except errors.OpError:
        return None


def exists(path: PathLike) -> bool:
    return _stat_if_there(path) is not None


def isdir(path: PathLike) -> bool:
    found = _stat_if_there(path)
    return found is not None and found.is_directory


def listdir(path: PathLike) -> list[str]:
    """The names in a folder, sorted."""
    if not isdir(path):
        raise errors.NotFoundError.of(f"Could not find directory {as_path(path)}")
    with _at(path) as (system, name):
        return sorted(system.listdir(name))


def _make_folder(path: PathLike, parents: bool) -> None:
    if as_path(path):
        with _at(path) as (system, name), contextlib.suppress(FileExistsError):
            system.mkdir(name, parents)


def mkdir(path: PathLike) -> None:
    _make_folder(path, parents=False)


def makedirs(path: PathLike) -> None:
    _make_folder(path, parents=True)


def remove(path: PathLike) -> None:
    with _at(path) as (system, name):
        system.remove(name)


def remove_if_there(path: PathLike) -> None:
    with contextlib.suppress(errors.NotFoundError):
        remove(path)


def rmtree(path: PathLike) -> None:
    with _at(path) as (system, name):
        system.rmtree(name)


def check_target(target: PathLike, overwrite: bool) -> None:
    if not overwrite and exists(target):
        raise errors.AlreadyExistsError.of(f"{as_path(target)}; file already exists")


def copy(src: PathLike, dst: PathLike, overwrite: bool = False) -> None:
    check_target(dst, overwrite)
    with open_file(src) as source, atomic_write(dst) as target:
        shutil.copyfileobj(source, target)


def link(src: str, dst: str) -> None:
    """Gives `dst` the contents of `src`, without copying where the file system has hard links."""
    remove_if_there(dst)
    if is_local(src):
        with contextlib.suppress(OSError):
            return os.link(locate(src)[1], locate(dst)[1])
    return copy(src, dst)


def rename(src: PathLike, dst: PathLike, overwrite: bool = False) -> None:
    check_target(dst, overwrite)
    source, target = as_path(src), as_path(dst)
    if not (is_local(source) and is_local(target)) and split_scheme(source)[0] != split_scheme(target)[0]:
        raise errors.UnimplementedError.of(f"Renaming {source} to {target} would cross file systems")
    with _at(source) as (system, name):
        system.replace(name, locate(target)[1])


def _matching_names(folder: str, pattern: str) -> list[str]:
    if not isdir(folder):
        return []
    if _WILDCARD.search(pattern):
        translated = re.sub(
            r"\\([*?[])|\\(.)|\[\^", lambda m: f"[{m[1]}]" if m[1] else m[2] or "[!", pattern, flags=re.S
        )
        if names := [name for name in listdir(folder) if fnmatch.fnmatchcase(name, translated)]:
            return names
    # A name with brackets that matches nothing as a pattern may still be meant as it stands.
    return [pattern] if exists(os.path.join(folder, pattern)) else []


UNMATCHED_PATTERNS: collections.deque[str] = collections.deque(maxlen=1)
"""The last pattern that matched nothing, to explain an empty list of files."""


def glob(pattern: PathLike) -> list[str]:
    """The paths that match, sorted. The folder before the first wildcard must exist."""
    text = as_path(pattern)
    cut = text.rfind("/", 0, wildcard.start() if (wildcard := _WILDCARD.search(text)) else None) + 1
    found = [text[:cut] or "."]
    stat(found[0])
    for part in text[cut:].split("/"):
        found = [os.path.join(folder, name) for folder in found for name in _matching_names(folder, part)]
    if not found:
        UNMATCHED_PATTERNS.append(text)
    return found


def walk(
    top: PathLike, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Like `os.walk`."""
    top = as_path(top)
    try:
        names = listdir(top)
    except errors.NotFoundError as error:
        if onerror:
            onerror(error)
        return
    folders: list[str] = []
    others: list[str] = []
    for name in names:
        (folders if isdir(os.path.join(top, name)) else others).append(name)
    if topdown:
        yield top, folders, others
    for name in folders:
        yield from walk(os.path.join(top, name), topdown, onerror)
    if not topdown:
        yield top, folders, others
