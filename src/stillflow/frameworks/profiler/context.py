"""Profiles the runs of every session within a `with` block, such as an Estimator's."""

import os
import threading
from collections.abc import Iterable
from typing import Any, Self

from stillflow.api.session import Session
from stillflow.base import files, protos
from stillflow.frameworks.profiler.analysis import Profiler
from stillflow.frameworks.profiler.options import Options, ProfileOptionBuilder

# With no steps named: some runs after the first ones, which compile, and a report at the hundredth.
_TRACED, _DUMPED = range(11, 101, 10), (100,)


class ProfileContext:
    """A step is a call of `Session.run`, counted from 0."""

    def __init__(
        self,
        profile_dir: str,
        trace_steps: Iterable[int] | None = None,
        dump_steps: Iterable[int] | None = None,
        enabled: bool = True,
        debug: bool = False,
    ) -> None:
        if enabled and not profile_dir:
            raise ValueError("A ProfileContext needs a folder for its reports.")
        self._folder, self._is_enabled = profile_dir, enabled
        self._traced = set(_TRACED if trace_steps is None else trace_steps)
        self._dumped = set(_DUMPED if dump_steps is None else dump_steps)
        self._requests: list[tuple[str, Options, set[int]]] = []
        self._profiles: dict[str, dict[int, Any]] = {}
        self._profiler: Profiler | None = None
        self._step = 0
        self._lock = threading.Lock()

    @property
    def profiler(self) -> Profiler | None:
        if self._is_enabled and self._profiler is None:
            self._profiler = Profiler()
        return self._profiler

    def add_auto_profiling(self, cmd: str, options: Options, profile_steps: Iterable[int]) -> None:
        self._requests.append((cmd, options, set(profile_steps)))
        self._traced |= self._requests[-1][2]

    def get_profiles(self, cmd: str) -> dict[int, Any]:
        if cmd not in self._profiles:
            raise ValueError(f"No profile was made with the command {cmd!r}.")
        return self._profiles[cmd]

    def trace_next_step(self) -> None:
        self._traced.add(self._step)

    def dump_next_step(self) -> None:
        self._dumped.add(self._step)

    def _report(self, profiler: Profiler, step: int) -> None:
        if step in self._dumped:
            files.makedirs(self._folder)
            path = os.path.join(self._folder, f"profile_{step}.txt")
            options = ProfileOptionBuilder(ProfileOptionBuilder.time_and_memory(min_bytes=0))
            profiler.profile_operations(options.with_file_output(path).build())
        for command, wanted, steps in self._requests:
            if step in steps:
                self._profiles.setdefault(command, {})[step] = profiler._profile(command, wanted)

    def _run(self, session: Session, fetches: Any, feed_dict: Any, options: Any, run_metadata: Any) -> Any:
        with self._lock:
            step, self._step = self._step, self._step + 1
        if step in self._traced:
            given, options = options, protos.RunOptions()
            options.MergeFrom(given or protos.RunOptions())
            options.trace_level = protos.RunOptions.FULL_TRACE
            run_metadata = protos.RunMetadata() if run_metadata is None else run_metadata
        results = self._plain_run(session, fetches, feed_dict, options, run_metadata)
        with self._lock:
            if self._profiler is None or (
                step in self._traced and self._profiler._graph is not session.graph
            ):
                self._profiler = Profiler(session.graph)
            if step in self._traced:
                self._profiler.add_step(step, run_metadata)
            self._report(self._profiler, step)
        return results

    def __enter__(self) -> Self:
        self._plain_run = Session.run

        def run(
            session: Session,
            fetches: Any,
            feed_dict: Any = None,
            options: Any = None,
            run_metadata: Any = None,
        ) -> Any:
            return self._run(session, fetches, feed_dict, options, run_metadata)

        if self._is_enabled:
            Session.run = run  # type: ignore[assignment]
        return self

    def __exit__(self, *exception: object) -> None:
        Session.run = self._plain_run  # type: ignore[method-assign]
