"""The hooks that decide when a loop starts and stops, what it is fed and what it leaves behind."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api import logging
from stillflow.api.default_graph import get_collection
from stillflow.api.train.hook import (
    GlobalStepHook,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from stillflow.base.errors import OutOfRangeError
from stillflow.graph.keys import GraphKeys

_POLL_SECONDS = 0.5


class StopAtStepHook(GlobalStepHook, SessionRunHook):
    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if num_steps is None and last_step is None:
            raise ValueError("One of num_steps or last_step must be specified.")
        if num_steps is not None and last_step is not None:
            raise ValueError("Only one of num_steps or last_step can be specified.")
        self._num_steps: Any = num_steps
        self._last_step: Any = last_step

    def after_create_session(self, session: Any, coord: Any) -> None:
        if self._last_step is None:
            self._last_step = self._read_step(session) + self._num_steps

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._step_if(lambda step: step >= self._last_step, run_context, run_values.results) is not None:
            run_context.request_stop()


class GlobalStepWaiterHook(GlobalStepHook, SessionRunHook):
    """Holds back a worker's first run until the others have reached a step."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step
        self._is_released = wait_until_step <= 0

    def before_run(self, run_context: SessionRunContext) -> None:
        if not self._is_released:
            logging.info("Waiting for global step %d before starting training.", self._wait_until_step)
            while self._read_step(run_context.session) < self._wait_until_step:
                time.sleep(_POLL_SECONDS)
            self._is_released = True


class NanLossDuringTrainingError(RuntimeError):
    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss_tensor, self._fail_on_nan_loss = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss_tensor)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if not np.isnan(run_values.results).any():
            return
        if self._fail_on_nan_loss:
            raise NanLossDuringTrainingError
        logging.warning("Model diverged with loss = NaN.")
        run_context.request_stop()


class FeedFnHook(SessionRunHook):
    def __init__(self, feed_fn: Callable[[], Any]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())


class FinalOpsHook(SessionRunHook):
    def __init__(self, final_ops: Any, final_ops_feed_dict: Any = None) -> None:
        self._final_ops, self._final_ops_feed_dict = final_ops, final_ops_feed_dict
        self.final_ops_values: Any = None

    def end(self, session: Any) -> None:
        if self._final_ops is None:
            return
        try:
            self.final_ops_values = session.run(self._final_ops, self._final_ops_feed_dict)
        except OutOfRangeError:
            logging.warning(
                "The final values have a dependency back to some input source, which has run out. "
                "A metric's value must be computed from variables alone, as those of tf.metrics are."
            )
            raise


class StopAfterNEvalsHook(SessionRunHook):
    """With None for `num_evals` it only reports progress."""

    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._num_evals, self._log_progress = num_evals, log_progress
        self._completed = 0
        self._counters: list[Any] = []

    def begin(self) -> None:
        self._counters = get_collection(GraphKeys.EVAL_STEP)

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._completed = 0

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        # A run that evaluates several batches says so by adding to the evaluation's step.
        self._completed = int(max([self._completed + 1, *run_context.session.run(self._counters)]))
        wanted = self._num_evals
        if self._log_progress and wanted is None:
            logging.info("Evaluation [%d]", self._completed)
        elif self._log_progress and wanted and self._completed % max(wanted // 10, 1) == 0:
            logging.info("Evaluation [%d/%d]", self._completed, wanted)
        if wanted is not None and self._completed >= wanted:
            run_context.request_stop()
