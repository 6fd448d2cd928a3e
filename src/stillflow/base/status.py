"""Says on a terminal why nothing is happening during a long compile. Logs and pipes get nothing."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

_LONG_SECONDS = 1.0
_ERASE_REST_OF_LINE = "\x1b[K"


def _is_terminal() -> bool:
    try:
        return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    except (AttributeError, ValueError):  # programs replace stderr with their own loggers, or close it
        return False


@contextlib.contextmanager
def status_line(text: str) -> Iterator[None]:
    if not _is_terminal():
        yield
        return
    stream, shown = sys.stderr, threading.Event()

    def show() -> None:
        # The cursor goes back, so that the program's next output lands where it would have.
        print(text + "\b" * len(text), end="", file=stream, flush=True)
        shown.set()

    timer = threading.Timer(_LONG_SECONDS, show)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if shown.is_set():
            print(_ERASE_REST_OF_LINE, end="", file=stream, flush=True)
