"""Starts one call on a thread of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def start(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Unlike an executor, this works while Python exits, which is when many programs save."""
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=call).start()
    except RuntimeError:
        call()
    return future
