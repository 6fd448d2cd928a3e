"""The state of a session with a target. Its own process leads each run, and calls on the tasks."""

import asyncio
import itertools
import threading
import weakref
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from stillflow.base import errors
from stillflow.base.arguments import not_supported
from stillflow.graph.kernel import ExternalKernel
from stillflow.graph.operation import Operation
from stillflow.runtime.cluster import network
from stillflow.runtime.cluster.actor import Call, Failure
from stillflow.runtime.cluster.assignment import Assignment, Place
from stillflow.runtime.cluster.link import Link
from stillflow.runtime.cluster.serving import served_here
from stillflow.runtime.cluster.sharing import Store, TaskState
from stillflow.runtime.cluster.shipping import Packer
from stillflow.runtime.cluster.stages import Stage, split
from stillflow.runtime.cluster.tasks import Membership, Task, split_address
from stillflow.runtime.devices.placement import Device, Placement, requested_device, unassignable
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.rounds import without_barriers
from stillflow.runtime.state.run import Run
from stillflow.runtime.state.variables import Stored, variable_key

T = TypeVar("T")
_POLL_SECONDS = 0.25
_SCHEME = "grpc://"


def _await(work: Coroutine[Any, Any, T], run: Run) -> T:
    """A timeout, an interrupt or the session's end cancels the work."""
    future, done = network.submit(work), threading.Event()
    future.add_done_callback(lambda _: done.set())
    try:
        while not done.wait(_POLL_SECONDS if run.deadline is None else 0.01):
            run.check_alive()
    finally:
        future.cancel()
    return future.result()


async def _together(works: Sequence[Coroutine[Any, Any, T]]) -> list[T]:
    """The first failure ends them all, since the others may be waiting for what it would have done."""
    if len(works) == 1:
        return [await works[0]]
    running = list(map(asyncio.ensure_future, works))
    try:
        return await asyncio.gather(*running)
    finally:
        for each in running:
            each.cancel()


def _close_links(links: Mapping[Any, Link]) -> None:
    for link in list(links.values()):
        network.loop().call_soon_threadsafe(link.close)


class _Exchange:
    """The kernel that runs one round's stages on their tasks, side by side."""

    _numbers = itertools.count()

    def __init__(self, stages: list[Stage], links: list[Link], packer: Packer, plan: int) -> None:
        self._number, self._plan = next(self._numbers), plan
        self._stages, self._links, self._packer = stages, links, packer
        self._unsent: list[bytes | None] = [packer.pack(stage) for stage in stages]

    def __call__(self, k: ExternalKernel, *values: Any) -> list[Any]:
        run: Any = k.run
        remaining, key = iter(values), (self._plan, threading.get_ident())
        works = []
        for index, (stage, link) in enumerate(zip(self._stages, self._links)):
            given = list(itertools.islice(remaining, len(stage.received)))
            call = Call(
                link.session, self._number, self._unsent[index], key, bool(run.reads), given, run.sources
            )
            works.append(self._send(index, call))
        results = []
        for returned, sources in _await(_together(works), run):
            results += returned
            run.note(sources)
        return results

    async def _send(self, index: int, call: Call) -> Any:
        reply = await self._links[index].call("run", call)
        if isinstance(reply, Failure):
            message = f"{reply.message}\nThis happened on {self._stages[index].task}."
            error = errors.exception_type_from_error_code(reply.code).of(message, self._packer.op(reply.op))
            error.sources, error.fact = reply.sources, reply.fact
            raise error
        self._unsent[index] = None
        return reply


class ClusterState(TaskState):
    """If the target is served by this process, that task's share of each plan simply runs in the caller."""

    _plans = itertools.count()

    def __init__(self, target: str, config: Any) -> None:
        if not target.startswith(_SCHEME):
            raise errors.NotFoundError.of(
                f"No session factory registered for the target {target!r}. A target is server.target, "
                'such as "grpc://localhost:2222", or "" for this process alone.'
            )
        if config.cluster_def.job:
            not_supported("Giving the cluster in ConfigProto.cluster_def, rather than to each Server")
        self._address, self._config = target.removeprefix(_SCHEME), config
        split_address(self._address)
        self._actor = served_here(self._address)
        super().__init__(*(self._actor.attach(config) if self._actor else (Store(), Placement(config))))
        self._membership = self._filtered(self._actor.membership, self._actor.config) if self._actor else None
        self._links: dict[Place, Link] = {}
        self._homes: dict[Stored, Task] = {}
        self._packer = Packer()
        weakref.finalize(self, _close_links, self._links).atexit = False

    def _filtered(self, membership: Membership, defaults: Any) -> Membership:
        return membership.filtered(self._config.device_filters or defaults.device_filters)

    def _wait_for(self, works: Sequence[Coroutine[Any, Any, T]]) -> list[T]:
        return _await(_together(works), Run(self, self._config.operation_timeout_in_ms, None))

    @property
    def membership(self) -> Membership:
        if self._membership is None:
            link = Link(None, self._address, self._config)
            ((found, _),) = self._wait_for([link.open()])
            self._links[found.own] = link
            self._membership = self._filtered(found, self._config)
        return self._membership

    def _is_here(self, task: Task) -> bool:
        return self._actor is not None and task == self.membership.own

    def _link(self, task: Task) -> Link:
        address = self.membership.addresses[task]
        return self._links.get(task) or self._links.setdefault(task, Link(task, address, self._config))

    def _place_of(self, op: Operation) -> Place:
        task = self.membership.find(requested_device(op)) or self.membership.own
        return None if self._is_here(task) else task

    def devices(self) -> list[Device]:
        others = [self._link(task) for task in self.membership.addresses if not self._is_here(task)]
        found = [device for _, its in self._wait_for([link.open() for link in others]) for device in its]
        return (super().devices() if self._actor else []) + found

    def check_devices(self, ops: Sequence[Operation]) -> None:
        """Another task checks its own devices, when it gets a stage."""
        tasks = {name: self.membership.find(name) for name in {op.device for op in ops}}
        for op in ops:
            if tasks[op.device] is None and not self.placement.is_soft:
                raise unassignable(op, map(str, self.membership.addresses))
        super().check_devices([op for op in ops if self._is_here(tasks[op.device] or self.membership.own)])

    def variable(self, op: Operation) -> Stored:
        if (task := self._place_of(op)) is None:
            return super().variable(op)
        key = (task, variable_key(op))
        stand_in = self.resource(key, lambda: Stored(op, self.variables))
        self._homes[stand_in] = task
        return stand_in

    def distribute(self, code: Code) -> None:  # type: ignore[override]
        nodes, plan = without_barriers(code.nodes), next(self._plans)
        assigned = Assignment(nodes, code.slots, self._place_of, self._homes.get)

        def exchange(stages: list[Stage]) -> _Exchange:
            return _Exchange(stages, [self._link(stage.task) for stage in stages], self._packer, plan)

        code.nodes = split(nodes, code.results, code.stored, code.slots, assigned, exchange)
        own = {slot: variable for slot, variable in code.stored.items() if assigned.homes[variable] is None}
        code.inputs = [slot for slot in code.inputs if slot in own or slot not in code.stored]
        code.stored = own

    def reset(self, containers: Iterable[str]) -> None:
        names = list(containers)
        others = [self._link(task) for task in self.membership.addresses if not self._is_here(task)]
        self._wait_for([link.call("reset", names) for link in others])
        self._store.reset(names)

    def close(self) -> None:
        super().close()
        _close_links(self._links)
