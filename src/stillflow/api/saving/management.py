"""Finding, listing and removing the checkpoints in a folder."""

import collections
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from stillflow.base import files, protos
from stillflow.base.files import PathLike, as_path
from stillflow.diagnostics.graphs import line_of
from stillflow.formats.checkpoints import claims, finding
from stillflow.formats.checkpoints.state import read_state, write_state
from stillflow.graph import origin

STATE_FILE = "checkpoint"
_POLL_SECONDS = 1
LAST_SEARCHED: collections.deque[str] = collections.deque(maxlen=1)
"""The folder that `latest_checkpoint` last looked in, to explain a None that reaches a Saver."""


def _as_listed(path: str, folder: str) -> str:
    """An object store has no "..", so a URL is relative only to a folder that holds it."""
    if files.is_absolute(folder):
        return path.removeprefix(f"{folder.rstrip('/')}/")
    return path if files.is_absolute(path) else os.path.relpath(path, folder or ".")


def generate_checkpoint_state_proto(
    save_dir: PathLike,
    model_checkpoint_path: PathLike,
    all_model_checkpoint_paths: Sequence[PathLike] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Any:
    folder, latest = as_path(save_dir), as_path(model_checkpoint_path)
    paths = [as_path(path) for path in all_model_checkpoint_paths or ()]
    if paths[-1:] != [latest]:
        paths.append(latest)
    if all_model_checkpoint_timestamps and len(all_model_checkpoint_timestamps) != len(paths):
        raise ValueError(
            f"Checkpoint timestamps, if provided, must match checkpoint paths (got paths {paths} and "
            f"timestamps {all_model_checkpoint_timestamps})"
        )
    if not os.path.isabs(folder):
        paths = [_as_listed(path, folder) for path in paths]
    return protos.CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def update_checkpoint_state(
    save_dir: PathLike,
    model_checkpoint_path: PathLike,
    all_model_checkpoint_paths: Sequence[PathLike] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    path = os.path.join(as_path(save_dir), latest_filename or STATE_FILE)
    if path == as_path(model_checkpoint_path):
        raise RuntimeError(f"Save path {path!r} conflicts with the path used for checkpoint state.")
    state = generate_checkpoint_state_proto(
        save_dir,
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    write_state(path, state)


def get_checkpoint_state(checkpoint_dir: PathLike, latest_filename: str | None = None) -> Any:
    return read_state(
        as_path(checkpoint_dir), latest_filename or STATE_FILE, lambda: f"{line_of(origin.capture())}: "
    )


def checkpoint_exists(checkpoint_prefix: PathLike) -> bool:
    return bool(finding.main_files(as_path(checkpoint_prefix)))


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    LAST_SEARCHED.append(as_path(checkpoint_dir))
    if state is None:
        return None
    if checkpoint_exists(path := state.model_checkpoint_path):
        return path
    logging.getLogger("tensorflow").error(
        "Couldn't match files for checkpoint %s. %s", path, finding.advice(path)
    )
    return None


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[PathLike]) -> list[float]:
    """In seconds. Checkpoints that do not exist are left out."""
    found = (finding.main_files(as_path(prefix)) for prefix in checkpoint_prefixes)
    return [files.stat(paths[0]).mtime_nsec / 1e9 for paths in found if paths]


def remove_checkpoint(
    checkpoint_prefix: PathLike,
    checkpoint_format_version: int = protos.SaverDef.V2,
    meta_graph_suffix: str = "meta",
) -> None:
    prefix = as_path(checkpoint_prefix)
    is_v2 = checkpoint_format_version == protos.SaverDef.V2
    paths = finding.v2_files(prefix) if is_v2 else finding.v1_files(prefix)
    with claims.changing(prefix):
        for path in [finding.meta_graph_path(prefix, meta_graph_suffix), *paths]:
            files.remove_if_there(path)


def wait_for_new_checkpoint(
    checkpoint_dir: PathLike,
    last_checkpoint: str | None = None,
    seconds_to_sleep: float = _POLL_SECONDS,
    timeout: float | None = None,
) -> str | None:
    started = time.monotonic()
    while (path := latest_checkpoint(checkpoint_dir)) in (None, last_checkpoint):
        if timeout is not None and time.monotonic() - started + seconds_to_sleep > timeout:
            return None
        time.sleep(seconds_to_sleep)
    return path


def checkpoints_iterator(
    checkpoint_dir: PathLike,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Each new latest checkpoint as it appears. After a timeout it ends, unless `timeout_fn` gives False."""
    last = None
    while True:
        if (path := wait_for_new_checkpoint(checkpoint_dir, last, timeout=timeout)) is not None:
            last, next_time = path, time.monotonic() + min_interval_secs
            yield path
            time.sleep(max(next_time - time.monotonic(), 0))
        elif timeout_fn is None or timeout_fn():
            return
