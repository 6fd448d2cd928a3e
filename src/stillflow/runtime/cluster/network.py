"""The one thread on which Dask sends and receives for this process."""

import asyncio
import functools
import logging
import os
import pickle
import sys
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from typing import Any, TypeAlias, TypeVar

import dask.config
from distributed.core import Server
from distributed.protocol import to_serialize

from stillflow.runtime import waiting
from stillflow.runtime.cluster.trust import Endpoint

T = TypeVar("T")
Parcel: TypeAlias = Sequence[Any]
# Dask spends about as long on each separate buffer as copying this much takes.
_LARGEST_COPIED = 1 << 17
_LARGEST_INLINE = 1 << 24

# A peer that goes away is reported by the run that needed it.
for _name in "distributed.core", "distributed.comm.tcp":
    logging.getLogger(_name).setLevel(logging.ERROR)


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


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, loop())


async def in_thread(work: Callable[[], T]) -> T:
    """Work may wait for ever, which would use up a pool's threads and keep the process from ending."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, name="stillflow-task", daemon=True).start()
    return await asyncio.wrap_future(result)


async def serve(handlers: dict[str, Any], endpoint: Endpoint) -> Server:
    """Dask's bare server: a scheduler or a worker would open further ports, for HTTP among others."""
    import_path = sys.path.copy()
    with dask.config.set({"distributed.worker.profile.enabled": False}):
        server = Server(handlers, needs_workdir=False)
    sys.path[:] = import_path  # Dask adds its folder under /tmp, where others may write
    await server.listen(endpoint.uri, allow_offload=False, default_host=endpoint.ip, **endpoint.listen_args())
    return server
