"""Holds signals back during work that an exception must not cut short, so that a program can still save.

Python runs a handler between any two bytecodes. If it raises, as Ctrl-C's does, donated variables are
lost, a step is half applied, JAX is half imported, or llvmlite frees an object that LLVM owns too.
"""

import _signal  # the wrappers in `signal` cost more than a small step does
import signal
import threading
from typing import Any

# The ones that programs handle. Asking about all sixty would cost a small step a tenth of its time.
_NAMES = ("INT", "TERM", "ALRM", "HUP", "QUIT", "USR1", "USR2", "XCPU", "VTALRM", "PROF", "BREAK")
_SIGNALS = [int(getattr(signal, f"SIG{name}")) for name in _NAMES if hasattr(signal, f"SIG{name}")]


class InterruptsHeld:
    """The handlers run when the block ends, as TensorFlow's run when `Session.run` does."""

    __slots__ = ("_handlers", "_is_holding", "_received")

    def __init__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self._received: dict[int, Any] = {}
        self._is_holding = False

    def _receive(self, number: int, frame: Any) -> None:
        if self._is_holding:
            self._received[number] = frame
        else:  # one handler may raise while the others are being swapped, and leave this in their place
            _signal.signal(number, self._handlers[number])
            self._handlers[number](number, frame)

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if callable(handler := _signal.getsignal(number)):
                    self._handlers[number] = handler
                    _signal.signal(number, self._receive)
            self._is_holding = True

    def __exit__(self, *exception: object) -> None:
        try:
            for number, handler in self._handlers.items():
                _signal.signal(number, handler)
        finally:
            self._is_holding = False
            self._deliver()

    def _deliver(self) -> None:
        if self._received:
            number = next(iter(self._received))
            try:
                self._handlers[number](number, self._received.pop(number))
            finally:
                self._deliver()
