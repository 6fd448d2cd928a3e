"""Event files, which TensorBoard shows: records that each hold an Event message."""

import itertools
import os
import platform
import threading
import time
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from stillflow.base import files, protos
from stillflow.base.errors import DataLossError
from stillflow.base.named import named
from stillflow.formats.records import RecordWriter, read_records

_NAMING = threading.Lock()


@named("summary_iterator")
def read_events(path: files.PathLike) -> Iterator[Any]:
    for index, record in enumerate(read_records(path)):
        try:
            event = protos.Event.FromString(record)
        except DecodeError:
            raise DataLossError.of(f"Record {index} of {files.as_path(path)} is not an Event.") from None
        yield event


def start_event_file(folder: str, suffix: str = "", stem: str = "events") -> RecordWriter:
    """A new file in `folder`, named to sort after those that were started before it."""
    files.makedirs(folder)
    now = time.time()
    paths = (
        os.path.join(folder, f"{stem}.out.tfevents.{second:010d}.{platform.node()}{suffix}")
        for second in itertools.count(int(now))
    )
    with _NAMING:
        writer = RecordWriter(next(itertools.filterfalse(files.exists, paths)))
    writer.write(protos.Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
    writer.flush()
    return writer
