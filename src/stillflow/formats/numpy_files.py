"""`np.load`, which read arrays of objects unasked until NumPy 1.16.3. Here it reads only data."""

import contextlib
import pickle
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from stillflow.formats.pickles import load_data


def _reach_pickle(file: IO[bytes]) -> bool:
    """Skips the header of a .npy file, and says whether a pickle follows. Any other file may be one."""
    start = file.tell()
    is_npy = file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX
    file.seek(start)
    if not is_npy:
        return True
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    return read_header(file)[2].hasobject


def _unpickled(file: IO[bytes], encoding: str, refusal: ValueError) -> Any:
    if not _reach_pickle(file):
        raise refusal
    try:
        return load_data(file, encoding)
    except (pickle.UnpicklingError, EOFError, TypeError, AttributeError) as error:
        raise ValueError(
            f"Cannot load {getattr(file, 'name', 'the file')} as arrays and plain data: {error}. "
            "A pickle can run any code. If this is one, and you trust it, pass allow_pickle=True to np.load."
        ) from None


class _Archive(NpzFile):
    def __getitem__(self, key: str) -> Any:
        try:
            return super().__getitem__(key)
        except ValueError as error:
            archive: Any = self
            with archive.zip.open(key if key in archive.zip.namelist() else f"{key}.npy") as member:
                return _unpickled(member, archive.pickle_kwargs["encoding"], error)


def load(
    file: Any,
    mmap_mode: Any = None,
    allow_pickle: bool | None = None,
    fix_imports: bool = True,
    encoding: Any = "latin1",
    **options: Any,
) -> Any:
    """Latin-1 keeps every byte of Python 2's strings, which its arrays need."""
    is_open = hasattr(file, "read")
    start = file.tell() if is_open else 0
    try:
        loaded = np.load(file, mmap_mode, bool(allow_pickle), fix_imports, encoding, **options)
    except ValueError as error:
        if allow_pickle is not None or mmap_mode:
            raise
        with contextlib.nullcontext(file) if is_open else open(file, "rb") as stream:
            stream.seek(start)
            return _unpickled(stream, encoding, error)
    if allow_pickle is None and isinstance(loaded, NpzFile):
        loaded.__class__ = _Archive
    return loaded
