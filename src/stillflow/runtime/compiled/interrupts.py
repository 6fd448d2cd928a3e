"""Holds Ctrl-C back while variables are donated, so that a program that catches it can still save them."""

import _signal  # the wrappers in `signal` cost more than a small step does
import threading
from typing import Any


class InterruptsHeld:
    __slots__ = ("_handler", "_received")
    _received: tuple[Any, ...]

    def _note(self, *received: Any) -> None:
        self._received = received

    def __enter__(self) -> None:
        self._received = ()
        is_main = threading.current_thread() is threading.main_thread()
        self._handler = _signal.getsignal(_signal.SIGINT) if is_main else None
        if callable(self._handler):
            _signal.signal(_signal.SIGINT, self._note)

    def __exit__(self, *exception: object) -> None:
        if callable(self._handler):
            _signal.signal(_signal.SIGINT, self._handler)
            if self._received:
                self._handler(*self._received)
