"""The one thread on which Dask sends and receives for this process."""

import asyncio
import contextlib
import functools
import logging
import os
import pickle
import queue
import socket
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, TypeAlias, TypeVar

from distributed.comm import Comm, listen
from distributed.core import error_message
from distributed.protocol import to_serialize

from stillflow.base import waiting
from stillflow.runtime.cluster.trust import Endpoint

T = TypeVar("T")
Parcel: TypeAlias = Sequence[Any]
Handler: TypeAlias = Callable[[Comm, Parcel], Awaitable[Parcel]]
# Dask spends about as long on each separate buffer as copying this much takes.
_LARGEST_COPIED = 1 << 17
_LARGEST_INLINE = 1 << 24
_IDLE_THREADS: list[queue.Queue[Any]] = []
"""The inbox of each. Starting a thread for every call would cost more than a small stage does."""

# A peer that goes away is reported by the run that needed it.
logging.getLogger("distributed.comm.tcp").setLevel(logging.ERROR)


def wrap(content: Any) -> Parcel:
    """A pickle, and beside it the memory of large arrays, which Dask sends without a copy."""
    large: list[Any] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if (memory := buffer.raw()).nbytes > _LARGEST_COPIED:
            large.append(to_serialize(memory))
        return memory.nbytes <= _LARGEST_COPIED

    pickled = pickle.dumps(content, 5, buffer_callback=is_small)
    return [pickled if len(pickled) <= _LARGEST_INLINE else to_serialize(pickled), *large]


def unwrap(parcel: Parcel) -> Any:
    return pickle.loads(parcel[0], buffers=parcel[1:])


@functools.cache
def loop() -> asyncio.AbstractEventLoop:
    made = asyncio.new_event_loop()

    def run() -> None:
        with waiting.blocked_on(threading.Event()):  # it wakes nothing in a session without a target
            made.run_forever()

    threading.Thread(target=run, name="stillflow-cluster", daemon=True).start()
    return made


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=loop.cache_clear)
    os.register_at_fork(after_in_child=_IDLE_THREADS.clear)


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, loop())


def _work_on(inbox: queue.Queue[Any]) -> None:
    while True:
        with waiting.blocked_on(threading.Event()):  # like the network's thread, which alone wakes it
            work, result = inbox.get()
        try:
            settle = functools.partial(result.set_result, work())
        except Exception as error:
            settle = functools.partial(result.set_exception, error)
        _IDLE_THREADS.append(inbox)  # first, so that the caller's next work finds this thread
        settle()
        del work, result, settle  # an idle thread must keep no arrays alive


async def in_thread(work: Callable[[], T]) -> T:
    """Work may wait for ever, which would use up a pool's threads and keep the process from ending."""
    if _IDLE_THREADS:
        inbox = _IDLE_THREADS.pop()
    else:
        inbox = queue.Queue()  # a thread that waits in a SimpleQueue would look busy to the exit gate
        threading.Thread(target=_work_on, args=(inbox,), name="stillflow-task", daemon=True).start()
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()
    inbox.put((work, result))
    return await asyncio.wrap_future(result)


def allow_slow_reader(comm: Any) -> None:
    """Dask has Linux drop a connection whose peer reads nothing for 30 s, though it may only be busy."""
    if hasattr(socket, "TCP_USER_TIMEOUT") and not comm.closed():
        comm.stream.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 0)


async def _answer(handlers: Mapping[str, Handler], comm: Comm) -> None:
    message = await comm.read()
    try:
        reply: Any = await handlers[message["op"]](comm, message["parcel"])
    except Exception as error:
        reply = error_message(error, status="uncaught-error")
    await comm.write(reply)


async def serve(handlers: Mapping[str, Handler], endpoint: Endpoint) -> int:
    """Gives the port. Dask's own servers would open further ports, and import from a folder under /tmp."""

    async def converse(comm: Comm) -> None:
        with contextlib.suppress(OSError):
            allow_slow_reader(comm)
            while True:
                await _answer(handlers, comm)
        comm.abort()

    options = {"allow_offload": False, "default_host": endpoint.ip, **endpoint.listen_args()}
    listener = await listen(endpoint.uri, converse, **options)
    return listener.get_host_port()[1]
