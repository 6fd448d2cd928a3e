"""The settings that JAX runs under for us, without changing them for a program that uses JAX itself."""

import atexit
import contextlib
import threading
from collections.abc import Iterator

import jax

x64 = jax.enable_x64


@contextlib.contextmanager
def tracing_settings() -> Iterator[None]:
    with (
        x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.default_matmul_precision("highest"),
        jax.disable_jit(False),
        jax.debug_nans(False),
    ):
        yield


class _ExitGate:
    """Daemon threads that are inside JAX when the interpreter ends crash it, so they are drained first."""

    def __init__(self) -> None:
        self._inside: list[None] = []
        self._closer: threading.Thread | None = None
        self._drained = threading.Event()

    def __enter__(self) -> None:
        self._inside.append(None)
        if self._closer is not None and self._closer is not threading.current_thread():
            self.__exit__()
            threading.Event().wait()

    def __exit__(self, *exception: object) -> None:
        self._inside.pop()
        if self._closer is not None and not self._inside:
            self._drained.set()

    def close(self) -> None:
        self._closer = threading.current_thread()
        if self._inside:
            self._drained.wait(30)


gate = _ExitGate()
atexit.register(gate.close)
