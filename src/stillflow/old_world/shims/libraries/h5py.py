"""h5py 2."""

import os
from typing import Any

import h5py
import numpy as np

whole_dataset = property(lambda dataset: read_dataset(dataset, ()))


def open_file(self: Any, name: Any, mode: str | None = None, *more: Any, **options: Any) -> None:
    """With no mode, a file was opened for writing if it could be, and made if it was missing."""
    if mode is None and isinstance(name, (str, bytes, os.PathLike)):
        # HDF5 locks a file that is open for writing, and will not open it so while anyone reads it.
        try:
            return h5py.File.__init__(self, name, "a", *more, **options)
        except OSError:
            if not os.path.exists(name):
                raise
    return h5py.File.__init__(self, name, mode or "r", *more, **options)


def read_dataset(self: Any, key: Any, *more: Any, **options: Any) -> Any:
    """What was stored as text came back as text."""
    is_text = (self.dtype.metadata or {}).get("vlen") is str
    return self.asstr()[key] if is_text else self.__getitem__(key, *more, **options)


def attribute_value(attributes: Any, name: str) -> Any:
    """HDF5 text that was stored as bytes comes back as bytes, which Keras 2 goes on to decode."""
    value = attributes[name]
    # An empty list of names is stored without a type.
    if np.size(value) and (attributes.get_id(name).dtype.metadata or {}).get("vlen") is not bytes:
        return value
    encoded = np.strings.encode(np.asarray(value, str), "utf-8", "surrogateescape")
    return encoded if encoded.ndim else encoded.item()


def attribute_or_default(attributes: Any, name: str, default: Any = None) -> Any:
    return attribute_value(attributes, name) if name in attributes else default


def attribute_items(attributes: Any) -> list[tuple[str, Any]]:
    return [(name, attribute_value(attributes, name)) for name in attributes]


def attribute_values(attributes: Any) -> list[Any]:
    return [attribute_value(attributes, name) for name in attributes]
