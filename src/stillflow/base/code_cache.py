"""Keeps compiled code on disk between processes. It only ever saves time, so no failure here is an error.

An entry is code that will be run: it is read only if it is whole and nobody else could have written it.
"""

import contextlib
import functools
import hashlib
import os
import sys
from pathlib import Path

from stillflow.base import errors, files
from stillflow.base.start_time import IMPORTED_AT

MOST_BYTES = 1 << 30
_DIGEST_SIZE = hashlib.sha256().digest_size
_SOURCES = Path(__file__).parents[1]


def _is_ours(status: os.stat_result, forbidden_modes: int = 0) -> bool:
    return os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & forbidden_modes)


@functools.cache
def _source_digest() -> bytes | None:
    """None if the files may no longer be the ones that this process loaded."""
    digest, paths = hashlib.sha256(), sorted(_SOURCES.rglob("*.py"))
    for path in paths:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    changed = any(path.stat().st_ctime > IMPORTED_AT for path in paths)
    return digest.digest() if paths and not changed else None


def _chosen_folder() -> Path | None:
    setting = os.environ.get("STILLFLOW_CACHE")
    if not setting:
        import platformdirs

        return platformdirs.user_cache_path("stillflow", appauthor=False)
    return None if setting.lower() in ("0", "off") else Path(setting).expanduser()


class CodeCache:
    def __init__(self, folder: Path, sources: bytes) -> None:
        self._folder = folder
        self._salt = sources + sys.version.encode()

    def _path(self, key: bytes) -> Path:
        return self._folder / hashlib.sha256(self._salt + key).hexdigest()

    @staticmethod
    def _checksum(path: Path, content: bytes) -> bytes:
        return hashlib.sha256(path.name.encode() + content).digest()

    def get(self, key: bytes) -> bytes | None:
        path = self._path(key)
        try:
            with path.open("rb") as file:
                if not _is_ours(os.fstat(file.fileno())):
                    return None
                checksum, content = file.read(_DIGEST_SIZE), file.read()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return content if checksum == self._checksum(path, content) else None

    def put(self, key: bytes, content: bytes) -> None:
        if len(content) > MOST_BYTES // 4:
            return
        path = self._path(key)
        with contextlib.suppress(OSError, errors.OpError):
            files.write_atomically(path, self._checksum(path, content) + content)
            self._drop_least_recently_used()

    def _drop_least_recently_used(self) -> None:
        room = MOST_BYTES
        for entry in sorted(os.scandir(self._folder), key=lambda x: x.stat().st_mtime_ns, reverse=True):
            room -= entry.stat().st_size
            if room < 0:
                os.remove(entry)


def open_cache() -> CodeCache | None:
    """The cache that STILLFLOW_CACHE names, or the usual one. None if it is off or cannot be trusted."""
    try:
        if (chosen := _chosen_folder()) is None or (sources := _source_digest()) is None:
            return None
        # A folder of our own, since old entries get deleted and the chosen one may hold anything.
        folder = chosen.absolute() / "stillflow-code"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return CodeCache(folder, sources) if _is_ours(folder.stat(), forbidden_modes=0o077) else None
    except OSError:
        return None
