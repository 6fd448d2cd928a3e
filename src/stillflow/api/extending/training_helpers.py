"""The private helpers of `python.training` that custom optimizers, hooks and device setters use."""

from collections.abc import Callable
from typing import Any

from stillflow.api.default_graph import control_dependencies, get_collection
from stillflow.api.train.cluster import replica_device_setter
from stillflow.api.variables.global_step import get_global_step
from stillflow.api.variables.updates import assign_add
from stillflow.base.device_spec import DeviceSpec, merge_devices
from stillflow.graph.graph import Graph, get_default_graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.tensor import Tensor

_STEP_READ_KEY = "global_step_read_op_cache"


def all_saveable_objects(scope: str | None = None) -> list[Any]:
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope) + get_collection(
        GraphKeys.SAVEABLE_OBJECTS, scope
    )


def get_or_create_global_step_read(graph: Graph | None = None) -> Tensor | None:
    """The step as it was before `increment_global_step` in the same run."""
    graph = graph or get_default_graph()
    if not graph.get_collection(_STEP_READ_KEY) and (step := get_global_step(graph)) is not None:
        with graph.as_default(), graph.name_scope(None), graph.name_scope(f"{step.op.name}/"):
            graph.add_to_collection(_STEP_READ_KEY, step + 0)
    return next(iter(graph.get_collection(_STEP_READ_KEY)), None)


def increment_global_step(increment: Any, graph: Graph | None = None) -> Tensor:
    graph = graph or get_default_graph()
    if (read := get_or_create_global_step_read(graph)) is None:
        raise ValueError("There is no global step: make one with tf.train.get_or_create_global_step.")
    with graph.as_default(), control_dependencies([read]):
        return assign_add(get_global_step(graph), increment)


def as_graph_element(obj: Any) -> Any:
    """A name without an index stands for its op's only output."""
    graph = get_default_graph()
    if not isinstance(obj, str):
        if getattr(obj, "graph", None) is not graph:
            raise ValueError(f"{obj} is not of the default graph.")
        return obj
    if ":" not in obj and len(graph.get_operation_by_name(obj).outputs) > 1:
        raise ValueError(f"The name {obj} is ambiguous, as the op has several outputs.")
    return graph.as_graph_element(obj if ":" in obj else f"{obj}:0")


class NeverTriggerTimer:
    def reset(self) -> None:
        """It has no state."""

    def should_trigger_for_step(self, step: int) -> bool:
        return False

    def update_last_triggered_step(self, step: int) -> tuple[None, None]:
        return None, None

    def last_triggered_step(self) -> None:
        return None


class ReplicaDeviceChooser:
    def __init__(
        self,
        ps_tasks: int,
        ps_device: str,
        worker_device: str | None,
        merge_devices: bool,
        ps_ops: Any,
        ps_strategy: Any,
    ) -> None:
        setter = replica_device_setter(
            ps_tasks, ps_device, worker_device, merge_devices, None, ps_ops, ps_strategy
        )
        self.device_function = setter or merge_device(worker_device)


def canonical_name(device: DeviceSpec | str | None) -> str:
    return merge_devices("", device.to_string() if isinstance(device, DeviceSpec) else device or "")


def merge_device(spec: DeviceSpec | str | None) -> Callable[[Any], DeviceSpec]:
    """A function for `tf.device` that fills in what a node's own device leaves open."""
    return lambda node_def: DeviceSpec.from_string(merge_devices(canonical_name(spec), node_def.device or ""))
