"""An evaluation's results, as they are kept in event files."""

import contextlib
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from stillflow.api import logging
from stillflow.api.summary.writer import FileWriterCache
from stillflow.base import files, protos
from stillflow.base.errors import NotFoundError
from stillflow.base.tensor_proto import make_tensor_proto
from stillflow.formats.events import read_events
from stillflow.graph.keys import GraphKeys


def write_results(folder: str, results: Mapping[str, Any], checkpoint: str | None) -> None:
    step = results[GraphKeys.GLOBAL_STEP]
    shown = ", ".join(
        f"{name} = {value!s}" for name, value in sorted(results.items()) if not isinstance(value, bytes)
    )
    logging.info("Saving dict for global step %d: %s", step, shown)
    summary = protos.Summary()
    for name, value in results.items():
        if isinstance(value, numbers.Real) and name != GraphKeys.GLOBAL_STEP:
            summary.value.add(tag=name, simple_value=float(value))
        elif isinstance(value, np.ndarray):
            summary.value.add(tag=name, tensor=make_tensor_proto(value))
        elif isinstance(value, bytes):
            # A metric may be a whole summary, such as an image.
            with contextlib.suppress(DecodeError):
                for index, part in enumerate(protos.Summary.FromString(value).value):
                    part.tag = f"{name}/{index}"
                    summary.value.append(part)
    if checkpoint:
        summary.value.add(tag="checkpoint_path", tensor=make_tensor_proto(checkpoint))
    writer = FileWriterCache.get(folder)
    writer.add_summary(summary, step)
    writer.flush()


def _event_files(pattern: str) -> list[str]:
    try:
        return files.glob(pattern)
    except NotFoundError:
        # Nothing has been evaluated yet.
        return []


def read_results(pattern: str) -> dict[int, dict[str, float]]:
    """The scalar results in the event files that match, by step and in order."""
    found: dict[int, dict[str, float]] = {}
    for path in _event_files(pattern):
        for event in read_events(path):
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    found.setdefault(event.step, {})[value.tag] = value.simple_value
    return dict(sorted(found.items()))
