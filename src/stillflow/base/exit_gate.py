"""Gets daemon threads out of JAX and NumPy before the interpreter ends, which would crash them."""

import atexit
import sys
import threading
import time
import traceback
from types import FrameType

_COMPUTING = ("stillflow", "numpy", "scipy", "PIL")
# Longer than a step takes, and yet a stuck thread does not keep the process for ever.
_LONGEST_DRAIN_SECONDS = 30
closed = False


def check() -> None:
    """Ends a daemon thread, silently, once the program is over."""
    if closed and threading.current_thread().daemon:
        raise SystemExit


def _is_computing(frame: FrameType) -> bool:
    """Whether a thread is in a run, and is neither waiting nor in a callback of the program's."""
    modules = [str(each.f_globals.get("__name__")) for each, _ in traceback.walk_stack(frame)]
    return any(name.startswith("stillflow.runtime.") for name in modules) and (
        modules[0].startswith(_COMPUTING) or any(name.startswith("jax") for name in modules)
    )


def _close() -> None:
    global closed
    closed = True
    me, deadline = threading.get_ident(), time.monotonic() + _LONGEST_DRAIN_SECONDS
    while time.monotonic() < deadline and any(
        _is_computing(frame) for thread, frame in sys._current_frames().items() if thread != me
    ):
        time.sleep(0.005)


# Exit handlers run last first. Registering ours as the main thread ends puts it ahead of JAX's own.
threading._register_atexit(atexit.register, _close)  # type: ignore[attr-defined]
