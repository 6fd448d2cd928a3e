"""s3:// and gs://, where an object is written whole and a folder is only the start of some names.

As in TensorFlow, an empty object whose name ends in a slash marks a folder.
"""

import asyncio
import contextlib
import errno
import io
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import IO, Any

import fsspec

from stillflow.base import background
from stillflow.base.file_systems import os_error
from stillflow.base.remote_files import RemoteFiles, buffered, request

SCHEMES = ("s3", "s3a", "gs", "gcs")
# Read ahead for each open file. s3fs's own 50 MiB is too much for a pipeline that interleaves many.
_BLOCK_BYTES = 8 << 20


class _LastingExecutor(ThreadPoolExecutor):
    """The drivers' loop looks up hosts on an executor. Python's stops before files are closed at exit."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return background.start(partial(function, *arguments, **options))


_EXECUTOR = _LastingExecutor()


def _s3_options() -> dict[str, str]:
    """TensorFlow's way to name a private server. Without it the data would go to Amazon's."""
    if not (endpoint := os.environ.get("S3_ENDPOINT")):
        return {}
    protocol = "http" if os.environ.get("S3_USE_HTTPS") == "0" else "https"
    return {"endpoint_url": endpoint if "://" in endpoint else f"{protocol}://{endpoint}"}


def _store_in_parts(driver: Any, path: str, spool: IO[bytes]) -> None:
    # Without autocommit, closing after a failure does not store the parts that were sent.
    file = driver.open(path, "wb", autocommit=False)
    try:
        with file:
            shutil.copyfileobj(spool, file, _BLOCK_BYTES)
        file.commit()
    except BaseException:
        with contextlib.suppress(Exception):
            file.discard()
        raise


def _store(driver: Any, path: str, spool: IO[bytes]) -> None:
    """Makes all of a local file into the object. The old object stays until the new one is whole."""
    size = spool.seek(0, os.SEEK_END)
    spool.seek(0)
    try:
        if size <= _BLOCK_BYTES:
            driver.pipe_file(path, spool.read())
        else:
            _store_in_parts(driver, path, spool)
    finally:
        spool.seek(size)


class _Upload(io.BufferedIOBase):
    """Gathers in a local file, all of which each flush stores."""

    def __init__(self, driver: Any, path: str, spool: IO[bytes]) -> None:
        self._driver, self._path, self._spool = driver, path, spool
        self._is_stored = False
        self._lock = threading.RLock()
        # By the time that Python collects a module's files, the driver has stopped.
        weakref.finalize(self, _flush_if_alive, weakref.ref(self))

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        with self._lock:
            return self._spool.tell()

    def write(self, content: Any) -> int:
        with self._lock:
            self._is_stored = False
            return self._spool.write(content)

    def flush(self) -> None:
        if self._is_stored:
            return
        if sys.is_finalizing():
            raise OSError(errno.EIO, "Python has shut down too far to store the last writes")
        with self._lock:
            if not self._is_stored:
                request(_store, self._driver, self._path, self._spool)
                self._is_stored = True

    def close(self) -> None:
        if _is_running(self._driver.loop):
            # The garbage collector can close a file from the loop, which cannot wait for itself.
            background.start(self.close)
            return
        with contextlib.closing(self._spool):
            super().close()


def _flush_if_alive(reference: Callable[[], _Upload | None]) -> None:
    if (upload := reference()) is not None and not upload.closed:
        upload.flush()


def _is_running(loop: asyncio.AbstractEventLoop) -> bool:
    """Whether it runs on this thread."""
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False


class ObjectStore(RemoteFiles):
    is_object_store = True

    def __init__(self, scheme: str) -> None:
        options = _s3_options() if scheme.startswith("s3") else {}
        # Other processes write checkpoints while this one waits for them, so no listing may be kept.
        super().__init__(fsspec.filesystem(scheme, use_listings_cache=False, **options))
        self._driver.loop.set_default_executor(_EXECUTOR)

    def _check_is_file(self, path: str) -> None:
        if self.stat(path).is_directory:
            raise os_error(errno.EISDIR)

    def _download(self, path: str) -> IO[bytes]:
        file = request(self._driver.open, path, "rb", block_size=_BLOCK_BYTES, cache_type="readahead")
        if file.details["type"] == "directory":
            raise os_error(errno.EISDIR)
        return buffered(file)

    def _check_writable(self, path: str) -> None:
        # Asking also connects the driver, which then outlasts the file when Python exits.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            self._check_is_file(path)

    def open(self, path: str, mode: str) -> Any:
        if mode == "rb":
            return self._download(path)
        self._check_writable(path)
        spool = tempfile.TemporaryFile()  # noqa: SIM115
        if mode == "ab" and (old := self._download_if_there(path)):
            with old:
                shutil.copyfileobj(old, spool, _BLOCK_BYTES)
        return _Upload(self._driver, path, spool)

    def _download_if_there(self, path: str) -> IO[bytes] | None:
        try:
            return self._download(path)
        except FileNotFoundError:
            return None

    @contextlib.contextmanager
    def replacing(self, path: str) -> Iterator[IO[bytes]]:
        """A file that is stored only if the block ends without an error."""
        self._check_writable(path)
        with tempfile.TemporaryFile() as spool:
            yield spool
            request(_store, self._driver, path, spool)

    def mkdir(self, path: str, parents: bool) -> None:
        """Never makes a bucket, which the drivers would."""
        key = self._key(path)
        try:
            self.stat(key)
        except FileNotFoundError:
            if "/" not in key:
                raise
        else:
            raise os_error(errno.EEXIST)
        if parents:
            with contextlib.suppress(FileExistsError, PermissionError):
                self.mkdir(key.rpartition("/")[0], parents)
        request(self._driver.pipe_file, f"{key}/", b"")

    def remove(self, path: str) -> None:
        self._check_is_file(path)
        super().remove(path)

    def _keys_under(self, folder: str) -> list[str]:
        """Markers too. The deepest come first."""
        keys = request(self._driver.find, folder)
        inside = [key for key in keys if key.startswith(f"{self._key(folder)}/")]
        return sorted(inside, key=lambda key: (-key.count("/"), key.endswith("/"), key))

    def _copy_folder(self, source: str, target: str) -> None:
        """A file such as saved_model.pb, which stands for the folders beside it, arrives after them."""
        for key in self._keys_under(source):
            place = self._key(target) + key.removeprefix(self._key(source))
            if key.endswith("/"):
                request(self._driver.pipe_file, place, b"")
            else:
                self.copy(key, place)

    def rmtree(self, path: str) -> None:
        if not self.stat(path).is_directory:
            raise os_error(errno.ENOTDIR)
        for key in self._keys_under(path):
            request(self._driver.rm_file, key)
