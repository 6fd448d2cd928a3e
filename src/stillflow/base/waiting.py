"""Knows which threads are blocked on one another, so that a wait that can never end is noticed."""

import contextlib
import sys
import threading
from collections.abc import Iterator

_BLOCKED: dict[int, threading.Event] = {}


class InputThread(threading.Thread):
    """One that only fills a queue, and so is no reason for a program to go on."""


@contextlib.contextmanager
def blocked_on(event: threading.Event) -> Iterator[None]:
    """Declares that this thread does nothing until another one sets `event`."""
    _BLOCKED[threading.get_ident()] = event
    try:
        yield
    finally:
        del _BLOCKED[threading.get_ident()]


def every_thread_is_blocked() -> bool:
    # In this order, a thread that acts meanwhile is seen either running or by the event that it set.
    blocked = _BLOCKED.copy()
    threads = set(sys._current_frames())
    if not (main := threading.main_thread()).is_alive():
        threads.discard(main.ident)
    return threads <= blocked.keys() and not any(event.is_set() for event in blocked.values())


def program_is_over() -> bool:
    """Whether the main thread has ended, and only threads that nobody will wake keep the process alive."""
    if threading.main_thread().is_alive():
        return False
    blocked = _BLOCKED.copy()
    needed = [thread for thread in threading.enumerate() if thread.is_alive() and not thread.daemon]
    return every_thread_is_blocked() or all(isinstance(x, InputThread) and x.ident in blocked for x in needed)
