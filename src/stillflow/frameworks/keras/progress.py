"""`tf.keras.utils.Progbar`."""

import sys
import time
from collections.abc import Iterable
from typing import Any

import numpy as np


def _remaining(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if seconds > 3600:
        return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
    return f"{minutes}:{rest:02}" if seconds > 60 else f"{rest}s"


def _duration(seconds: float) -> str:
    factor, unit = (
        (1, "s") if seconds >= 1 or not seconds else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    )
    return f"{seconds * factor:.0f}{unit}"


class Progbar:
    """Shows each value's mean so far, or its latest value if it is among `stateful_metrics`."""

    def __init__(
        self,
        target: int | None,
        width: int = 30,
        verbose: int = 1,
        interval: float = 0.05,
        stateful_metrics: Iterable[str] | None = None,
        unit_name: str = "step",
    ) -> None:
        self.target = target
        self.width = width
        self.verbose = verbose
        self.interval = interval
        self.stateful_metrics = set(stateful_metrics or ())
        self.unit_name = unit_name
        self._totals: dict[str, tuple[Any, float]] = {}
        self._seen_so_far = 0
        self._shown_length = 0
        self._start = time.monotonic()
        self._shown_at = -np.inf

    def add(self, n: int, values: Iterable[tuple[str, Any]] | None = None) -> None:
        self.update(self._seen_so_far + n, values)

    def update(self, current: int, values: Iterable[tuple[str, Any]] | None = None) -> None:
        weight, self._seen_so_far = current - self._seen_so_far, current
        for name, value in values or ():
            total, count = self._totals.get(name, (0, 0))
            stateful = name in self.stateful_metrics or not count + weight
            self._totals[name] = (value, 1) if stateful else (total + value * weight, count + weight)
        now = time.monotonic()
        finished = self.target is not None and current >= self.target
        if self.verbose == 2 and finished:
            print(f"{self._count()} - {now - self._start:.0f}s{self._values()}", flush=True)
        elif self.verbose == 1 and (finished or now - self._shown_at >= self.interval):
            line = self._count() + self._bar() + self._timing(now - self._start, finished) + self._values()
            start = "\r" if self._shown_length else ""
            sys.stdout.write(start + line.ljust(self._shown_length) + "\n" * finished)
            sys.stdout.flush()
            self._shown_length, self._shown_at = len(line), now

    def finish(self) -> None:
        """Ends the line, if the target was unknown or has not been reached."""
        if self.target is None or self._seen_so_far < self.target:
            self.target = self._seen_so_far
            self.update(self.target)

    def _count(self) -> str:
        if self.target is None:
            return f"{self._seen_so_far:7d}/Unknown"
        return f"{int(self._seen_so_far):{len(str(int(self.target)))}d}/{int(self.target)}"

    def _bar(self) -> str:
        if not self.target:
            return ""
        filled = int(self.width * min(self._seen_so_far / self.target, 1))
        bar = "=" * filled if filled == self.width else ("=" * filled + ">")[1:]
        return f" [{bar.ljust(self.width, '.')}]"

    def _timing(self, elapsed: float, finished: bool) -> str:
        each = elapsed / self._seen_so_far if self._seen_so_far else 0
        if self.target is None or finished:
            return f" - {elapsed:.0f}s {_duration(each)}/{self.unit_name}"
        return f" - ETA: {_remaining(each * (self.target - self._seen_so_far))}"

    def _values(self) -> str:
        means = {name: np.mean(total) / count for name, (total, count) in self._totals.items()}
        return "".join(
            f" - {name}: {mean:.4{'f' if abs(mean) > 1e-3 else 'e'}}" for name, mean in means.items()
        )
