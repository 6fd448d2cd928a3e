"""A session's connection to one task. Its coroutines run on the network's thread."""

import asyncio
import logging
import secrets
import socket
import ssl
import time
from typing import Any

from distributed.comm import Comm, connect
from distributed.comm.core import CommClosedError, FatalCommClosedError
from distributed.core import send_recv

from stillflow.base.errors import FailedPreconditionError, OpError, UnauthenticatedError, UnavailableError
from stillflow.runtime.cluster import network, trust
from stillflow.runtime.cluster.tasks import Membership, Task
from stillflow.runtime.devices.placement import Device

# Dask pauses ever longer between its own tries, so a wait for a task is made of short attempts.
_ATTEMPT_SECONDS = 2
_PAUSE_SECONDS = 0.1
_REMINDER_SECONDS = 30
_PULSE_SECONDS = 1
# A stopped process looks like one in a long call that holds the GIL. Giving up sends training back to its
# last checkpoint, so either gets five minutes.
_MOST_SILENCES = 10
# A task that dies during a handshake also hangs up, but is not there for the next one.
_MOST_REFUSALS = 3


class Link:
    def __init__(self, task: Task | None, address: str, config: Any) -> None:
        """`task` is who should answer, if that is known."""
        self.session = secrets.token_hex(16)
        self._task = task
        self._name = f"{task or 'the task'} at {address}"
        self._address = address
        self._config = config.SerializeToString()
        self._opening = asyncio.Lock()
        self._endpoint: trust.Endpoint
        self._lease: Comm | None = None
        """Stays open and carries only pings: by its end, each side learns that the other has gone."""
        self._watcher: asyncio.Task[None] | None = None
        self._busy: set[Comm] = set()
        self._calls = 0
        self._idle: list[Comm] = []
        self._description: tuple[Membership, list[Device]]

    async def _connect(self) -> Comm:
        comm = await connect(self._endpoint.uri, _ATTEMPT_SECONDS, **self._endpoint.connection_args())
        comm.allow_offload = False  # measuring each message costs more than another thread would save
        return comm

    def _remind(self, cause: str) -> None:
        logging.getLogger("tensorflow").warning("Still waiting for %s: %s.", self._name, cause)

    async def _reach(self) -> Comm:
        """Tasks start in any order, so this waits for as long as it takes."""
        reminder = time.monotonic() + _REMINDER_SECONDS
        refusals = 0
        while True:
            try:
                self._endpoint = await network.in_thread(lambda: trust.endpoint(self._address))
                return await self._connect()
            except OSError as error:
                is_refused = isinstance(error, CommClosedError | FatalCommClosedError | ssl.SSLError)
                refusals = refusals + 1 if is_refused else 0
                if refusals == _MOST_REFUSALS:
                    raise self._refusal() from None
                cause = (
                    "its name is not known" if isinstance(error, socket.gaierror) else "it does not answer"
                )
            if time.monotonic() > reminder:
                reminder += _REMINDER_SECONDS
                self._remind(cause)
            await asyncio.sleep(_PAUSE_SECONDS)

    def _refusal(self) -> OpError:
        return UnauthenticatedError.of(
            f"The connection to {self._name} was refused in the handshake, where this process showed "
            f"{self._endpoint.proof}. The processes of a cluster must run as one user with one home folder, "
            "or all have the same credentials (`stillflow run --credentials FILE`), under a year old."
        )

    def _loss(self) -> OpError:
        return UnavailableError.of(
            f"The connection to {self._name} was lost: the task has ended, is stopped or cannot be reached. "
            "Once it is back, make a new session and restore the last checkpoint."
        )

    async def _ask(self, comm: Comm, op: str, content: Any) -> Any:
        """Cancelling this closes the connection, which cancels the work on the task."""
        try:
            reply = await send_recv(comm, op=op, parcel=network.wrap(content))
        except OSError:
            raise self._loss() from None
        return network.unwrap(reply)

    async def open(self) -> tuple[Membership, list[Device]]:
        async with self._opening:
            if self._lease is None:
                comm = await self._reach()
                self._description = await self._ask(comm, "open", (self.session, self._config))
                if self._task not in (None, found := self._description[0].own):
                    comm.abort()
                    raise FailedPreconditionError.of(
                        f"Expected {self._name}, but {found} answers there. All tasks need one ClusterSpec."
                    )
                self._lease = comm
                self._watcher = asyncio.create_task(self._watch(comm))
        return self._description

    async def _answers(self, lease: Comm) -> bool:
        """Silences are counted and not timed, since this process may have been stopped with the task."""
        ping = asyncio.create_task(self._ask(lease, "ping", None))
        try:
            for _ in range(_MOST_SILENCES):
                await asyncio.wait([ping], timeout=_REMINDER_SECONDS)
                if ping.done():
                    return ping.exception() is None
                self._remind("its process is stopped, or too busy to answer")
            return False
        finally:
            ping.cancel()

    async def _watch(self, lease: Comm) -> None:
        """A call may take any time, for as long as its task shows that it is alive."""
        while not lease.closed() and (not self._calls or await self._answers(lease)):
            await asyncio.sleep(_PULSE_SECONDS)
        self.close()

    async def _free_connection(self, lease: Comm) -> Comm:
        while not lease.closed():
            if self._idle:
                return self._idle.pop()
            try:
                comm = await self._connect()
            except OSError:
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                network.allow_slow_reader(comm)
                self._idle.append(comm)
        self.close()
        raise self._loss()

    async def call(self, op: str, content: Any) -> Any:
        if self._lease is None:
            await self.open()
        assert self._lease is not None
        comm = None
        self._calls += 1
        try:
            self._busy.add(comm := await self._free_connection(self._lease))
            reply = await self._ask(comm, op, content)
        finally:
            self._calls -= 1
            self._busy.discard(comm)
        self._idle.append(comm)
        return reply

    def close(self) -> None:
        for comm in filter(None, [self._lease, *self._idle, *self._busy]):
            comm.abort()
