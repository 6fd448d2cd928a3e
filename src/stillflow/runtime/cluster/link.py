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
from stillflow.runtime.placement import Device

_CONNECT_SECONDS = 10
# Dask pauses ever longer between its own tries, so a wait for a task is made of short attempts.
_ATTEMPT_SECONDS = 2
_PAUSE_SECONDS = 0.1
_REMINDER_SECONDS = 30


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
        """Stays open and idle: by its end, each side learns that the other has gone."""
        self._idle: list[Comm] = []
        self._description: tuple[Membership, list[Device]]

    async def _connect(self, seconds: float) -> Comm:
        comm = await connect(self._endpoint.uri, seconds, **self._endpoint.connection_args())
        comm.allow_offload = False  # measuring each message costs more than another thread would save
        return comm

    async def _reach(self) -> Comm:
        """Tasks start in any order, so this waits for as long as it takes."""
        reminder = time.monotonic() + _REMINDER_SECONDS
        while True:
            try:
                self._endpoint = await network.in_thread(lambda: trust.endpoint(self._address))
                return await self._connect(_ATTEMPT_SECONDS)
            except OSError as error:
                if isinstance(error, CommClosedError | FatalCommClosedError | ssl.SSLError):
                    raise self._refusal() from None
                cause = (
                    "its name is not known" if isinstance(error, socket.gaierror) else "it does not answer"
                )
            if time.monotonic() > reminder:
                reminder += _REMINDER_SECONDS
                logging.getLogger("tensorflow").warning("Still waiting for %s: %s.", self._name, cause)
            await asyncio.sleep(_PAUSE_SECONDS)

    def _refusal(self) -> OpError:
        ours = "has credentials" if self._endpoint.security else "has none"
        return UnauthenticatedError.of(
            f"The connection to {self._name} was refused in the handshake. Every process of a cluster needs "
            f"the same credentials (`stillflow run --credentials FILE`), under a year old. This one {ours}."
        )

    def _loss(self) -> OpError:
        return UnavailableError.of(
            f"The connection to {self._name} was lost: the task has ended or cannot be reached. "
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
        return self._description

    async def call(self, op: str, content: Any) -> Any:
        if self._lease is None:
            await self.open()
        assert self._lease is not None
        if self._lease.closed():
            raise self._loss()
        try:
            comm = self._idle.pop() if self._idle else await self._connect(_CONNECT_SECONDS)
        except OSError:
            raise self._loss() from None
        reply = await self._ask(comm, op, content)
        self._idle.append(comm)
        return reply

    def close(self) -> None:
        for comm in filter(None, [self._lease, *self._idle]):
            comm.abort()
