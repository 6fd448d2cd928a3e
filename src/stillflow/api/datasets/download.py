"""Fetches a file once, and keeps it."""

import hashlib
import os
import pathlib
import tarfile
import urllib.request
import zipfile
from http.client import HTTPException
from typing import IO, Any

from stillflow.api.keras import settings
from stillflow.api.keras.progress import Progbar
from stillflow.base import files

_CHUNK_BYTES = 1 << 16
_TIMEOUT_SECONDS = 60


def _copy_with_progress(response: Any, file: IO[bytes]) -> None:
    size = int(response.headers.get("Content-Length", 0))
    bar, received = Progbar(size or None), 0
    while chunk := response.read(_CHUNK_BYTES):
        file.write(chunk)
        received += len(chunk)
        bar.update(received)
    if received < size:
        raise HTTPException(f"the connection closed after {received} of {size} bytes")


def download(url: str, path: str) -> None:
    """`path` appears only once it is whole."""
    print(f"Downloading data from {url}")
    files.makedirs(os.path.dirname(path) or ".")
    with files.atomic_write(path) as file:
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                _copy_with_progress(response, file)
        except (OSError, HTTPException) as error:
            raise RuntimeError(
                f"URL fetch failure on {url}: {error}. If you have the file, put it at {path}."
            ) from None


def maybe_download(filename: str, work_directory: str, source_url: str) -> str:
    path = os.path.join(work_directory, filename)
    if not files.exists(path):
        download(source_url, path)
    return path


def _has_hash(path: pathlib.Path, wanted: str | None, algorithm: str) -> bool:
    if wanted is None:
        return True
    if algorithm == "auto":
        algorithm = "sha256" if len(wanted) == 64 else "md5"
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == wanted.lower()


def _extract(path: pathlib.Path, archive_format: Any) -> None:
    formats = ("tar", "zip") if archive_format == "auto" else archive_format or ()
    if "tar" in formats and tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            tar.extractall(path.parent, filter="data")
    elif "zip" in formats and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path.parent)


def get_file(
    fname: str,
    origin: str,
    untar: bool = False,
    md5_hash: str | None = None,
    file_hash: str | None = None,
    cache_subdir: str = "datasets",
    hash_algorithm: str = "auto",
    extract: bool = False,
    archive_format: Any = "auto",
    cache_dir: str | None = None,
) -> str:
    if file_hash is None and md5_hash is not None:
        file_hash, hash_algorithm = md5_hash, "md5"
    wanted = pathlib.Path(cache_dir or settings.home()).expanduser() / cache_subdir / fname
    if untar and wanted.exists():
        return str(wanted)
    path = wanted.with_name(f"{wanted.name}.tar.gz") if untar else wanted
    if not (path.exists() and _has_hash(path, file_hash, hash_algorithm)):
        download(origin, str(path))
    if untar or extract:
        _extract(path, "tar" if untar else archive_format)
    return str(wanted)
