"""Hooks that end the training by what the evaluations have found."""

import functools
import operator
import os
from collections.abc import Callable
from typing import Any

from stillflow.api import logging
from stillflow.api.saving.saveables import SaveableObject, SaveSpec
from stillflow.api.train.hook import GlobalStepHook, SecondOrStepTimer, SessionRunContext, SessionRunValues
from stillflow.base.named import named
from stillflow.frameworks.estimator.estimator import Estimator
from stillflow.frameworks.estimator.results import read_results
from stillflow.graph.convert import constant
from stillflow.graph.graph import get_default_graph
from stillflow.graph.keys import GraphKeys


class _StopFlag(SaveableObject):
    """TensorFlow's hook has a variable of this name, and cannot restore a checkpoint without it.

    It clears the variable whenever it starts, so the value does not matter.
    """

    is_restored = False

    def __init__(self, device: str) -> None:
        name = "signal_early_stopping/STOP"
        with get_default_graph().device(device):
            flag = constant(False, name="early_stopping_flag")
        super().__init__(flag, [SaveSpec(flag, "", name)], name)


class _StopOnPredicateHook(GlobalStepHook):
    """Every task of a cluster asks for itself, since all of them see the model's folder."""

    def __init__(
        self, should_stop: Callable[[], bool], every_secs: float | None, every_steps: int | None
    ) -> None:
        self._should_stop, self._timer = should_stop, SecondOrStepTimer(every_secs, every_steps)

    def begin(self) -> None:
        super().begin()
        saveables = get_default_graph().get_collection_ref(GraphKeys.SAVEABLE_OBJECTS)
        if not any(isinstance(saveable, _StopFlag) for saveable in saveables):
            saveables.append(_StopFlag(self._global_step_tensor.device))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step_if(self._timer.should_trigger_for_step, run_context, run_values.results)
        if step is not None:
            self._timer.update_last_triggered_step(step)
            if self._should_stop():
                logging.info("Requesting early stopping at global step %d", step)
                run_context.request_stop()


def make_early_stopping_hook(
    estimator: Estimator,
    should_stop_fn: Callable[[], bool],
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> GlobalStepHook:
    if not isinstance(estimator, Estimator):
        raise TypeError(f"`estimator` must have type `tf.estimator.Estimator`. Got: {type(estimator)}")
    if run_every_secs is not None and run_every_steps is not None:
        raise ValueError("Only one of `run_every_secs` and `run_every_steps` must be set.")
    return _StopOnPredicateHook(should_stop_fn, run_every_secs, run_every_steps)


def read_eval_metrics(eval_dir: str) -> dict[int, dict[str, float]]:
    return read_results(os.path.join(eval_dir, "events.out.tfevents.*"))


def _watching(
    verdict: Callable[[dict[int, float]], bool],
    estimator: Estimator,
    name: str,
    folder: Any,
    first: int,
    *period: Any,
) -> GlobalStepHook:
    def should_stop() -> bool:
        history = {
            step: row
            for step, row in read_eval_metrics(folder or estimator.eval_dir()).items()
            if step >= first
        }
        return bool(history) and verdict({step: row[name] for step, row in history.items()})

    return make_early_stopping_hook(estimator, should_stop, *period)


def _threshold_hook(is_beyond: Callable[[float, float], bool]) -> Callable[..., GlobalStepHook]:
    def make(
        estimator: Estimator,
        metric_name: str,
        threshold: float,
        eval_dir: Any = None,
        min_steps: int = 0,
        run_every_secs: float | None = 60,
        run_every_steps: int | None = None,
    ) -> GlobalStepHook:
        def has_crossed(values: dict[int, float]) -> bool:
            return any(is_beyond(value, threshold) for value in values.values())

        return _watching(
            has_crossed, estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps
        )

    return make


def _stalled(is_better: Callable[[float, float], bool], patience: int, values: dict[int, float]) -> bool:
    best = min(values)
    for step, value in values.items():
        best = step if is_better(value, values[best]) else best
        if step - best >= patience:
            return True
    return False


def stop_if_no_increase_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_increase: int,
    eval_dir: Any = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> GlobalStepHook:
    verdict = functools.partial(_stalled, operator.gt, max_steps_without_increase)
    return _watching(verdict, estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps)


def stop_if_no_decrease_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_decrease: int,
    eval_dir: Any = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> GlobalStepHook:
    verdict = functools.partial(_stalled, operator.lt, max_steps_without_decrease)
    return _watching(verdict, estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps)


stop_if_higher_hook = named("stop_if_higher_hook")(_threshold_hook(operator.gt))
stop_if_lower_hook = named("stop_if_lower_hook")(_threshold_hook(operator.lt))
