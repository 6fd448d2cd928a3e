"""Turns the failures of decoding a file into DataLossError."""

import contextlib
import struct
from collections.abc import Iterator

from google.protobuf.message import DecodeError

from stillflow.base import files
from stillflow.base.errors import DataLossError
from stillflow.base.facts import fact_of


@contextlib.contextmanager
def decoding(path: str, what: str) -> Iterator[None]:
    """Decoders raise ValueError with a reason; this adds the file and the part of it being read."""
    try:
        with files.reporting(path):
            yield
    except (ValueError, TypeError, OverflowError, DecodeError, struct.error) as error:
        raise DataLossError.of(f"Cannot read {what} in {path}: {error}", fact=fact_of(error)) from None
