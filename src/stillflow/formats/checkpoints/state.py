"""The `checkpoint` file, which lists a folder's checkpoints. People edit it by hand and move its folder."""

import codecs
import logging
import os
import re
from collections.abc import Callable
from typing import Any

from google.protobuf import text_format

from stillflow.base import files, protos
from stillflow.base.errors import OpError
from stillflow.base.file_systems import split_scheme
from stillflow.formats.checkpoints.finding import main_files

_QUOTED = re.compile(r'"[^\n]*"')
_WRITTEN_ESCAPE = re.compile(r"""\\(?:[\\"']|[23][0-7]{2}(?=\\[23])|(?<=\\[23][0-7]{2}\\)[23][0-7]{2})""")
_warned: set[str] = set()


def _escape_typed_backslashes(quoted: re.Match[str]) -> str:
    r"""A backslash that no writer of this format would have put there is part of a path: "D:\new"."""
    text = quoted[0]
    return text.replace("\\", "\\\\") if "\\" in _WRITTEN_ESCAPE.sub("", text) else text


def _decode(content: bytes) -> Any:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    return text_format.Merge(_QUOTED.sub(_escape_typed_backslashes, text), protos.CheckpointState())


def _warn_once(message: str, where: Callable[[], str] = str) -> None:
    if message not in _warned:
        _warned.add(message)
        logging.getLogger("tensorflow").warning("%s%s", where(), message)


def _is_there(test: Callable[[str], Any], path: str, folder: str) -> bool:
    """A place on another file system than `folder`'s is as good as gone if it cannot be reached."""
    try:
        return bool(test(path))
    except OpError:
        if split_scheme(path)[0] == split_scheme(folder)[0]:
            raise
        return False


def _locate(folder: str, named: str) -> tuple[str, bool]:
    """Where the checkpoint `named` is, and whether that is beside the state file and not where it says."""
    path, portable = (
        each if files.is_absolute(each) else os.path.join(folder, each)
        for each in (named, named.replace("\\", "/"))
    )
    for candidate in dict.fromkeys([path, portable]):
        if _is_there(main_files, candidate, folder):
            return candidate, False
    beside = os.path.join(folder, os.path.basename(portable))
    if not _is_there(files.isdir, os.path.dirname(portable) or ".", folder) and main_files(beside):
        return beside, True
    return path, False


def read_state(folder: str, name: str, where: Callable[[], str] = str) -> Any:
    """The CheckpointState with paths that can be opened from here, or None if there is no usable file.

    `where` gives the start of a warning: the line that asked.
    """
    path = os.path.join(folder, name)
    if not files.exists(path) or files.isdir(path):
        return None
    try:
        state = _decode(files.read_bytes(path))
    except (text_format.ParseError, ValueError) as error:
        _warn_once(f"{path} is ignored, because it is not a checkpoint state file: {error}")
        return None
    if not (named := state.model_checkpoint_path):
        raise ValueError(
            f"Invalid checkpoint state loaded from {folder}: {name} has no model_checkpoint_path"
        )
    state.model_checkpoint_path, has_moved = _locate(folder, named)
    if has_moved:
        _warn_once(
            f"{path} names {named}, whose folder does not exist. Using {state.model_checkpoint_path}.", where
        )
    state.all_model_checkpoint_paths[:] = [_locate(folder, p)[0] for p in state.all_model_checkpoint_paths]
    return state


def write_state(path: str, state: Any) -> None:
    files.write_atomically(path, text_format.MessageToString(state, as_utf8=False), durable=True)
