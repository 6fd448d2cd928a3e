"""Reading a checkpoint's tensors without a graph."""

import threading
from typing import Any

from stillflow.api.saving.management import latest_checkpoint
from stillflow.base import files, protos
from stillflow.base.dtypes import DType
from stillflow.base.files import PathLike, as_path
from stillflow.base.text import as_bytes, as_text
from stillflow.formats.checkpoints.finding import advice, open_checkpoint
from stillflow.formats.checkpoints.reader import Reader
from stillflow.formats.damage import decoding

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


class CheckpointReader:
    def __init__(self, filepattern: PathLike) -> None:
        self._reader = open_checkpoint(as_path(filepattern))
        self._lock = threading.Lock()

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return as_text(tensor_str) in self._reader.tensors

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        with self._lock, self._reader as reader:
            value = reader.read(as_text(tensor_str))
        return value if value.ndim else value[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(stored.shape) for name, stored in self._reader.tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: stored.dtype for name, stored in self._reader.tensors.items()}

    def debug_string(self) -> bytes:
        lines = (
            f"{name} ({protos.DataType.Name(dtype.as_datatype_enum)}) [{','.join(map(str, shape))}]"
            + (f", {len(parts)} slices\n" if len(parts) > 1 else "\n")
            for name, (dtype, shape, parts) in self._reader.tensors.items()
        )
        return as_bytes("".join(lines))


def checkpoint_in(ckpt_dir_or_file: PathLike) -> str:
    """The prefix itself, or a folder's latest checkpoint."""
    path = as_path(ckpt_dir_or_file)
    prefix = latest_checkpoint(path) if files.isdir(path) else path
    if prefix is None:
        raise ValueError(
            f"Couldn't find 'checkpoint' file or checkpoints in given directory {path}. {advice(path)}"
        )
    return prefix


def load_checkpoint(ckpt_dir_or_file: PathLike) -> CheckpointReader:
    return CheckpointReader(checkpoint_in(ckpt_dir_or_file))


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Any:
    reader = load_checkpoint(ckpt_dir_or_file)
    return reader.get_tensor(name if reader.has_tensor(name) else name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def keys_by_variable_name(reader: Reader) -> dict[str, str]:
    """For an object-based checkpoint: the key of each variable, by the name it had in its graph."""
    with decoding(reader.path, "the object graph"):
        objects = protos.TrackableObjectGraph.FromString(reader.read(OBJECT_GRAPH_KEY).item())
    return {each.full_name: each.checkpoint_key for node in objects.nodes for each in node.attributes}


def NewCheckpointReader(filepattern: PathLike) -> CheckpointReader:
    return CheckpointReader(filepattern)
