"""`tf.logging`: Python's logger named "tensorflow"."""

import collections
import functools
import logging
import sys
from collections.abc import Callable
from typing import Any

from stillflow.base.named import named

DEBUG, INFO, WARN, ERROR, FATAL = logging.DEBUG, logging.INFO, logging.WARN, logging.ERROR, logging.FATAL
_calls: collections.Counter[tuple[str, int]] = collections.Counter()


def _not_shown_by_root(record: logging.LogRecord) -> bool:
    """`basicConfig` and `app.run` give the root logger a console too, and a line should appear once."""
    handlers = logging.root.handlers if get_logger().propagate else []
    return not any(
        getattr(getattr(handler, "python_handler", handler), "stream", None) in (sys.stderr, sys.stdout)
        and record.levelno >= handler.level
        for handler in handlers
    )


@functools.cache
def get_logger() -> logging.Logger:
    console = logging.StreamHandler()
    console.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
    console.addFilter(_not_shown_by_root)
    logger = logging.getLogger("tensorflow")
    logger.addHandler(console)
    return logger


def get_verbosity() -> int:
    return get_logger().getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    get_logger().setLevel(v)


def _emit(level: int, msg: Any, args: tuple[Any, ...], **options: Any) -> None:
    """Logs in the name of whoever called the caller."""
    get_logger().log(level, msg, *args, **{"stacklevel": 3, **options})


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    _emit(level, msg, args, **kwargs)


def _at_level(level: int) -> Callable[..., None]:
    def log_at_level(msg: Any, *args: Any, **kwargs: Any) -> None:
        _emit(level, msg, args, **kwargs)

    log_at_level.__name__ = logging.getLevelName(level).lower()
    return log_at_level


debug = _at_level(logging.DEBUG)
info = _at_level(logging.INFO)
warning = _at_level(logging.WARNING)
error = _at_level(logging.ERROR)
fatal = named("fatal")(_at_level(logging.FATAL))
vlog, warn, TaskLevelStatusMessage = log, warning, error


def _earlier_calls() -> int:
    """How often the line that called the caller has done so before."""
    frame = sys._getframe(2)
    line = (frame.f_code.co_filename, frame.f_lineno)
    _calls[line] += 1
    return _calls[line] - 1


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    if condition:
        _emit(level, msg, args)


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    if _earlier_calls() % n == 0:
        _emit(level, msg, args)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    if _earlier_calls() < n:
        _emit(level, msg, args)


def flush() -> None:
    for handler in get_logger().handlers:
        handler.flush()
