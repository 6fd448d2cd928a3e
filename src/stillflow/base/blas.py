"""Limits the threads of the BLAS libraries behind NumPy and SciPy."""

import functools
import os
import threading
from typing import Any

# OpenBLAS shares no product below the first. Its caller spins until its helpers have had a core, and
# where other threads want the cores that takes a time slice: as long as the second takes on one thread.
FLOPS_FOR_ONE_THREAD = range(1 << 19, 1 << 28)


@functools.cache
def _libraries() -> list[Any]:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


@functools.cache
def limit_threads(count: int) -> None:
    """For the whole process, since BLAS has one pool. A lower limit of the user's stays."""
    if count < (os.cpu_count() or 1):
        for library in _libraries():
            library.set_num_threads(min(count, library.get_num_threads()))
        if "OMP_NUM_THREADS" not in os.environ:  # SciPy's copy reads this as it loads
            os.environ.setdefault("OPENBLAS_NUM_THREADS", str(count))


class _OneThread:
    """While any thread is inside, BLAS works on its caller's thread alone."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._inside: set[int] = set()
        self._before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            self._inside.add(threading.get_ident())
            if not self._before:
                self._before = [(library, library.get_num_threads()) for library in _libraries()]
                for library, _ in self._before:
                    library.set_num_threads(1)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside.discard(threading.get_ident())
            if not self._inside:
                for library, count in self._before:
                    library.set_num_threads(count)
                self._before = []

    def forget_other_threads(self) -> None:
        self._lock, self._inside = threading.RLock(), set()


one_thread = _OneThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=one_thread.forget_other_threads)
