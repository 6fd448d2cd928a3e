"""`tf.train.Server`: makes this process a task of a cluster."""

import contextlib
import socket
import threading
from collections.abc import Iterable
from typing import Any

from stillflow.api.train.cluster import ClusterSpec
from stillflow.base import errors, protos
from stillflow.runtime.cluster import needing_dask
from stillflow.runtime.cluster.tasks import Membership, Task, join_address, split_address

# The others name a transport for tensors beside gRPC. All travel the same way here.
_PROTOCOLS = ("grpc", "grpc+verbs", "grpc+gdr", "grpc+mpi")


def _only(choices: Iterable[Any], argument: str) -> Any:
    if len(choices := list(choices)) != 1:
        raise ValueError(f"Must specify an explicit `{argument}`: the cluster has {choices}.")
    return choices[0]


def _server_def(given: Any, job_name: Any, task_index: Any, protocol: Any, config: Any) -> Any:
    if not isinstance(given, protos.ServerDef):
        try:
            cluster = ClusterSpec(given)
        except TypeError as error:
            raise TypeError(
                "Could not convert `server_or_cluster_def` to a `tf.train.ServerDef` or "
                f"`tf.train.ClusterSpec`: {error}"
            ) from None
        job_name = _only(cluster.jobs, "job_name") if job_name is None else job_name
        task_index = _only(cluster.task_indices(job_name), "task_index") if task_index is None else task_index
        given = protos.ServerDef(cluster=cluster.as_cluster_def(), protocol="grpc")
    made = protos.ServerDef()
    made.CopyFrom(given)
    for field, value in ("job_name", job_name), ("task_index", task_index), ("protocol", protocol):
        if value is not None:
            setattr(made, field, value)
    if config is not None:
        made.default_session_config.MergeFrom(config)
    return made


def _membership(server_def: Any) -> Membership:
    cluster, own = ClusterSpec(server_def.cluster), Task(server_def.job_name, server_def.task_index)
    if server_def.protocol not in _PROTOCOLS:
        raise errors.NotFoundError.of(
            f"No server factory registered for the protocol {server_def.protocol!r}. Use 'grpc'."
        )
    if own.job not in cluster.jobs:
        raise errors.InternalError.of(
            f'Job "{own.job}" was not defined in cluster, which has {cluster.jobs}.'
        )
    if own.number not in (numbers := cluster.task_indices(own.job)):
        raise errors.InvalidArgumentError.of(
            f'Task {own.number} was not defined in job "{own.job}", which has the tasks {numbers}.'
        )
    tasks = [Task(job, number) for job in cluster.jobs for number in cluster.task_indices(job)]
    return Membership(own, {task: cluster.task_address(*task) for task in tasks})


class Server:
    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: Any = None,
        start: bool = True,
    ) -> None:
        self._server_def = _server_def(server_or_cluster_def, job_name, task_index, protocol, config)
        membership = _membership(self._server_def)
        self._host, self._port = split_address(membership.addresses[membership.own])
        with needing_dask():
            from stillflow.runtime.cluster.actor import Actor
        self._actor = Actor(membership, self._server_def.default_session_config)
        self._has_started = False
        if start:
            self.start()

    @staticmethod
    def create_local_server(config: Any = None, start: bool = True) -> "Server":
        return Server({"local": ["localhost:0"]}, config=config, start=start)

    @property
    def server_def(self) -> Any:
        return self._server_def

    @property
    def target(self) -> str:
        if not self._port:
            self.start()  # only listening tells which port is free
        return f"grpc://{join_address('localhost' if self._host == '127.0.0.1' else self._host, self._port)}"

    def start(self) -> None:
        from stillflow.runtime.cluster.serving import serve

        if not self._has_started:
            self._port = serve(self._actor)
            self._has_started = True

    def join(self) -> None:
        """Serves until the process is interrupted or killed."""
        self.start()
        threading.Event().wait()


def free_addresses(count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"localhost:{listener.getsockname()[1]}" for listener in listeners]


def create_local_cluster(
    num_workers: int, num_ps: int, protocol: str = "grpc", worker_config: Any = None, ps_config: Any = None
) -> tuple[list[Server], list[Server]]:
    """The workers and the parameter servers of a cluster that lives in this process."""
    addresses = free_addresses(num_workers + num_ps)
    jobs = {"worker": addresses[:num_workers], "ps": addresses[num_workers:]}
    cluster = {job: tasks for job, tasks in jobs.items() if tasks}
    workers, servers = (
        [Server(cluster, job, number, protocol, config) for number in range(len(jobs[job]))]
        for job, config in (("worker", worker_config), ("ps", ps_config))
    )
    return workers, servers
