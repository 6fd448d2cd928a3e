"""Adds a Saver's save and restore nodes to the graph."""

import itertools
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from stillflow.api.grouping import group, with_dependencies
from stillflow.api.saving import saveables as saveable_objects
from stillflow.api.saving.saveables import SaveableObject
from stillflow.base import protos
from stillflow.base.device_spec import merge_devices
from stillflow.graph.convert import constant
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

V1, V2 = protos.SaverDef.V1, protos.SaverDef.V2
Saveables = Sequence[SaveableObject]


def host_of(device: str) -> str:
    """The CPU of the task that `device` belongs to: files are read and written there."""
    return merge_devices(device, "/device:CPU:0")


def _by_device(saveables: Saveables) -> list[tuple[str, Saveables]]:
    shards: dict[str, list[SaveableObject]] = {}
    for saveable in saveables:
        shards.setdefault(saveable.device, []).append(saveable)
    return sorted(shards.items(), key=lambda shard: shard[0])


def _restore_tensors(filename: Tensor, saveables: Iterable[SaveableObject]) -> list[Tensor]:
    specs = [spec for saveable in saveables for spec in saveable.specs]
    names, slices = [spec.name for spec in specs], [spec.slice_spec for spec in specs]
    return raw.RestoreV2(filename, names, slices, dtypes=[spec.dtype.base_dtype for spec in specs])


def _current_shapes(saveable: SaveableObject) -> list[Any]:
    tensors = [spec.tensor for spec in saveable.specs]
    return [tensor.shape if tensor.shape.is_fully_defined() else raw.Shape(tensor) for tensor in tensors]


class BaseSaverBuilder:
    """Restores each saveable with a node of its own. Subclasses may replace `save_op` and `restore_op`."""

    SaveSpec = saveable_objects.SaveSpec
    SaveableObject = saveable_objects.SaveableObject
    VariableSaveable = saveable_objects.ReferenceVariableSaveable
    ResourceVariableSaveable = saveable_objects.ResourceVariableSaveable
    OpListToDict = staticmethod(saveable_objects.op_list_to_dict)

    def __init__(self, write_version: int = V2) -> None:
        if write_version not in (V1, V2):
            raise RuntimeError(f"Unexpected write_version: {write_version}")
        self._write_version = write_version

    def save_op(self, filename_tensor: Tensor, saveables: Saveables) -> Operation:
        specs = [spec for saveable in saveables for spec in saveable.specs]
        inputs = [spec.name for spec in specs], [spec.slice_spec for spec in specs], [s.tensor for s in specs]
        if self._write_version == V1:
            return raw.SaveSlices(filename_tensor, *inputs, name="save")
        return raw.SaveV2(filename_tensor, *inputs)

    def restore_op(self, filename_tensor: Tensor, saveable: Any, preferred_shard: int) -> list[Tensor]:
        return _restore_tensors(filename_tensor, [saveable])

    def bulk_restore(
        self, filename_tensor: Tensor, saveables: Saveables, preferred_shard: int, restore_sequentially: bool
    ) -> list[Tensor]:
        tensors = []
        for saveable in saveables:
            with get_default_graph().device(host_of(saveable.device) if saveable.device else None):
                tensors += self.restore_op(filename_tensor, saveable, preferred_shard)
        return tensors

    def sharded_filename(self, filename_tensor: Tensor, shard: int, num_shards: Tensor) -> Tensor:
        return raw.ShardedFilename(filename_tensor, shard, num_shards)

    def _save(self, filename: Tensor, saveables: Saveables) -> Tensor:
        return with_dependencies([self.save_op(filename, saveables)], filename)

    def _save_shards(self, filename: Tensor, shards: list[tuple[str, Saveables]]) -> Tensor:
        """V2 shards are written apart and then merged; V1 shards go straight to their places."""
        graph, is_merged = get_default_graph(), self._write_version == V2
        base = raw.StringJoin([filename, f"_temp_{uuid.uuid4().hex}/part"]) if is_merged else filename
        count = constant(len(shards), name="num_shards")
        names, saves = [], []
        for shard, (device, saveables) in enumerate(shards):
            with graph.device(host_of(device) if is_merged else device):
                names.append(self.sharded_filename(base, shard, count))
                saves.append(self._save(names[-1], saveables))
        with graph.control_dependencies(saves):
            if not is_merged:
                return raw.ShardedFilespec(filename, count)
            with graph.device(host_of(shards[-1][0])):
                merge = raw.MergeV2Checkpoints(names, filename)
                with graph.control_dependencies([merge]):
                    return raw.Identity(filename)

    def _restore(
        self, filename: Tensor, saveables: Saveables, reshape: bool, sequentially: bool, shard: int = -1
    ) -> Operation:
        saveables = [saveable for saveable in saveables if saveable.is_restored]
        tensors = iter(self.bulk_restore(filename, saveables, shard, sequentially) if saveables else ())
        assignments = [
            saveable.restore(
                list(itertools.islice(tensors, len(saveable.specs))),
                _current_shapes(saveable) if reshape else None,
            )
            for saveable in saveables
        ]
        return group(assignments, name="restore_all" if shard < 0 else "restore_shard")

    def build(
        self,
        names_to_saveables: Any,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        filename: str | None = "model",
    ) -> Any:
        """Gives the SaverDef that names the new nodes."""
        saveables = saveable_objects.validate_and_slice_inputs(names_to_saveables)
        with name_scope(name, "save", [saveable.op for saveable in saveables]):
            default = raw.PlaceholderWithDefault(filename or "model", shape=(), name="filename")
            path = raw.PlaceholderWithDefault(default, shape=(), name="Const")
            if sharded:
                shards = _by_device(saveables)
                save, restores = self._save_shards(path, shards), []
                for shard, (device, members) in enumerate(shards):
                    with get_default_graph().device(device):
                        restores.append(self._restore(path, members, reshape, restore_sequentially, shard))
                restore = group(restores, name="restore_all")
            else:
                save = self._save(path, saveables)
                restore = self._restore(path, saveables, reshape, restore_sequentially)
        return protos.SaverDef(
            filename_tensor_name=path.name,
            save_tensor_name=save.name,
            restore_op_name=restore.name,
            max_to_keep=max_to_keep,
            sharded=bool(sharded),
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            version=self._write_version,
        )


class BulkSaverBuilder(BaseSaverBuilder):
    """Restores everything with one node. It is the default."""

    def bulk_restore(
        self, filename_tensor: Tensor, saveables: Saveables, preferred_shard: int, restore_sequentially: bool
    ) -> list[Tensor]:
        with get_default_graph().device("/device:CPU:0"):
            return _restore_tensors(filename_tensor, saveables)
