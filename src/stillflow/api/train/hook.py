"""The interface of session hooks, and what hooks use to decide when they are due."""

import collections
import time
from collections.abc import Callable
from typing import Any

from stillflow.api.variables.global_step import get_global_step
from stillflow.graph.graph import get_default_graph
from stillflow.graph.inference import REF_VARIABLE_TYPES

SessionRunArgs = collections.namedtuple("SessionRunArgs", "fetches feed_dict options", defaults=(None, None))
SessionRunValues = collections.namedtuple("SessionRunValues", "results options run_metadata")


class SessionRunContext:
    def __init__(self, original_args: SessionRunArgs, session: Any) -> None:
        self.original_args = original_args
        self.session = session
        self.stop_requested = False

    def request_stop(self) -> None:
        self.stop_requested = True


class SessionRunHook:
    def begin(self) -> None:
        """Called once, while nodes can still be added to the graph."""

    def after_create_session(self, session: Any, coord: Any) -> None:
        """Called when a session is ready, and again each time that it is recovered."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Gives the fetches and feeds to add to this run."""

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Gets the values of what `before_run` asked for, unless the run failed."""

    def end(self, session: Any) -> None:
        """Called before the session closes, unless an error other than the end of input closes it."""


class SecondOrStepTimer:
    """Is due at first, and then every so many seconds or steps."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if every_secs is None and every_steps is None:
            raise ValueError("Either every_secs or every_steps should be provided.")
        if every_secs is not None and every_steps is not None:
            raise ValueError("Can not provide both every_secs and every_steps.")
        self._every_secs, self._every_steps = every_secs, every_steps
        self.reset()

    def reset(self) -> None:
        self._last_triggered_step: int | None = None
        self._last_triggered_time = 0.0

    def last_triggered_step(self) -> int | None:
        return self._last_triggered_step

    def should_trigger_for_step(self, step: int) -> bool:
        last = self._last_triggered_step
        if last is None or last == step:
            return last is None
        if self._every_steps is not None:
            return step >= last + self._every_steps
        return time.time() - self._last_triggered_time >= (self._every_secs or 0)

    def update_last_triggered_step(self, step: int) -> tuple[Any, Any]:
        """Gives the seconds and the steps since the last time, or two Nones."""
        last_step, last_time = self._last_triggered_step, self._last_triggered_time
        self._last_triggered_step, self._last_triggered_time = step, time.time()
        if last_step is None:
            return None, None
        return self._last_triggered_time - last_time, step - last_step


class GlobalStepHook(SessionRunHook):
    """A hook that follows the global step, which it fetches along with every run."""

    def begin(self) -> None:
        step = get_global_step()
        if step is None:
            raise RuntimeError(
                f"Global step should be created to use {type(self).__name__}. "
                "Call tf.train.get_or_create_global_step() and pass it to the optimizer."
            )
        self._global_step_tensor = get_default_graph().as_graph_element(step)
        # A ref is fetched as the run left it; a resource variable's snapshot is a step behind.
        self._lag = 0 if self._global_step_tensor.op.type in REF_VARIABLE_TYPES else 1

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return SessionRunArgs(self._global_step_tensor)

    def _read_step(self, session: Any) -> int:
        return int(session.run(self._global_step_tensor))

    def _step_if(
        self, is_due: Callable[[int], bool], run_context: SessionRunContext, fetched: Any
    ) -> int | None:
        """The step after this run if it is due, and otherwise None."""
        step = int(fetched) + self._lag
        # Another hook may have set the step since the run, as AdaNet's does.
        if is_due(step):
            step = self._read_step(run_context.session)
        return step if is_due(step) else None
