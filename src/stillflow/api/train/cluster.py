"""Describing a cluster, and placing variables on its parameter servers."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

from stillflow.base import device_spec, protos
from stillflow.base.text import as_text

STANDARD_PS_OPS = (
    "Variable",
    "VariableV2",
    "VarHandleOp",
    "MutableHashTable",
    "MutableHashTableV2",
    "MutableHashTableOfTensors",
    "MutableHashTableOfTensorsV2",
    "MutableDenseHashTable",
    "MutableDenseHashTableV2",
    "ResourceConditionalAccumulator",
)


def _addresses(job: str, tasks: Any) -> dict[int, str]:
    if not isinstance(tasks, (list, tuple, Mapping)):
        raise TypeError(f"The tasks for job {job!r} must be a list or a dictionary from integers to strings.")
    numbered = tasks.items() if isinstance(tasks, Mapping) else enumerate(tasks)
    return {index: as_text(address) for index, address in sorted(numbered)}


class ClusterSpec:
    def __init__(self, cluster: Any) -> None:
        if isinstance(cluster, ClusterSpec):
            cluster = cluster.as_dict()
        elif isinstance(cluster, protos.ClusterDef):
            cluster = {job.name: dict(job.tasks) for job in cluster.job}
        elif not isinstance(cluster, Mapping):
            raise TypeError(
                "`cluster` must be a dictionary mapping one or more job names to lists of network addresses, "
                "or a `ClusterDef` protocol buffer"
            )
        self._jobs = {as_text(job): _addresses(job, tasks) for job, tasks in cluster.items()}

    def _job(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}. The jobs are {self.jobs}.")
        return self._jobs[job_name]

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def num_tasks(self, job_name: str) -> int:
        return len(self._job(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        return list(self._job(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        if task_index not in self._job(job_name):
            raise ValueError(f"No task with index {task_index!r} in job {job_name!r}")
        return self._jobs[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        tasks = self._job(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def as_dict(self) -> dict[str, Any]:
        """A job is a list if its tasks are numbered from 0 without gaps."""
        return {
            job: list(tasks.values()) if max(tasks, default=0) == len(tasks) - 1 else dict(tasks)
            for job, tasks in self._jobs.items()
        }

    def as_cluster_def(self) -> Any:
        return protos.ClusterDef(
            job=[{"name": job, "tasks": tasks} for job, tasks in sorted(self._jobs.items())]
        )

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClusterSpec) and self._jobs == other._jobs

    def __repr__(self) -> str:
        return f"ClusterSpec({self.as_dict()})"


class _RoundRobinStrategy:
    def __init__(self, num_tasks: int) -> None:
        self._tasks = itertools.cycle(range(num_tasks))

    def __call__(self, op: Any) -> int:
        return next(self._tasks)


class GreedyLoadBalancingStrategy:
    """Gives each variable to the task that has the least load so far."""

    def __init__(self, num_tasks: int, load_fn: Callable[[Any], float]) -> None:
        self._loads, self._load_fn = [0.0] * num_tasks, load_fn

    def __call__(self, op: Any) -> int:
        task = self._loads.index(min(self._loads))
        self._loads[task] += self._load_fn(op)
        return task


def byte_size_load_fn(op: Any) -> int:
    (output,) = op.outputs
    output.shape.assert_is_fully_defined()
    return output.shape.num_elements() * output.dtype.size


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str | None = "/job:worker",
    merge_devices: bool = True,
    cluster: Any = None,
    ps_ops: Any = None,
    ps_strategy: Any = None,
) -> Callable[[Any], str] | None:
    """A function for `tf.device`, or None if there are no parameter servers."""
    server = device_spec.DeviceSpec.from_string(ps_device)
    if cluster is not None:
        ps_tasks = len(ClusterSpec(cluster).as_dict().get(server.job or "", ()))
    if ps_tasks == 0:
        return None
    choose_task = ps_strategy or _RoundRobinStrategy(ps_tasks)
    if not callable(choose_task):
        raise TypeError(f"ps_strategy must be callable, and is {ps_strategy!r}")

    def place(op: Any) -> str:
        if op.device and not merge_devices:
            return op.device
        if op.type not in (STANDARD_PS_OPS if ps_ops is None else ps_ops):
            return device_spec.merge_devices(worker_device or "", op.device)
        is_for_servers = server.job and device_spec.DeviceSpec.from_string(op.device).job in (
            None,
            server.job,
        )
        chosen = server.replace(task=choose_task(op)) if is_for_servers else server
        return device_spec.merge_devices(chosen.to_string(), op.device)

    return place
