"""The hooks that tell how training goes, in the log and in event files."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api import logging
from stillflow.api.summary.nodes import merge_all
from stillflow.api.summary.writer import FileWriterCache
from stillflow.api.timeline import Timeline
from stillflow.api.train.hook import (
    GlobalStepHook,
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from stillflow.api.variables.global_step import get_or_create_global_step
from stillflow.base import files, protos
from stillflow.graph.graph import get_default_graph


def scalar_summary(tag: str, value: float) -> Any:
    return protos.Summary(value=[{"tag": tag, "simple_value": value}])


def _writer(given: Any, folder: Any) -> Any:
    return FileWriterCache.get(folder) if given is None and folder else given


class LoggingTensorHook(SessionRunHook):
    def __init__(
        self,
        tensors: Any,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        periods = (every_n_iter is not None) + (every_n_secs is not None)
        if periods > 1 or not (periods or at_end):
            raise ValueError(
                "either at_end and/or exactly one of every_n_iter and every_n_secs must be provided."
            )
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"invalid every_n_iter={every_n_iter}.")
        is_named = isinstance(tensors, dict)
        self._tag_order = sorted(tensors) if is_named else list(tensors)
        self._tensors = tensors if is_named else {tensor: tensor for tensor in self._tag_order}
        self._formatter, self._log_at_end = formatter, at_end
        self._timer = SecondOrStepTimer(every_n_secs, every_n_iter) if periods else None

    def begin(self) -> None:
        if self._timer:
            self._timer.reset()
        self._iter_count = 0
        find = get_default_graph().as_graph_element
        found = {tag: find(tensor) for tag, tensor in self._tensors.items()}
        # An op's name stands for its only output.
        self._current_tensors = {
            tag: each.outputs[0] if len(getattr(each, "outputs", ())) == 1 else each
            for tag, each in found.items()
        }

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        self._should_trigger = self._timer and self._timer.should_trigger_for_step(self._iter_count)
        return SessionRunArgs(self._current_tensors) if self._should_trigger else None

    def _log_tensors(self, tensor_values: dict[Any, Any]) -> None:
        seconds = self._timer.update_last_triggered_step(self._iter_count)[0] if self._timer else None
        with np.printoptions(suppress=True):
            if self._formatter:
                logging.info(self._formatter(tensor_values))
                return
            line = ", ".join(f"{tag} = {tensor_values[tag]!s}" for tag in self._tag_order)
        logging.info("%s", line if seconds is None else f"{line} ({seconds:.3f} sec)")

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._should_trigger:
            self._log_tensors(run_values.results)
        self._iter_count += 1

    def end(self, session: Any) -> None:
        if self._log_at_end:
            self._log_tensors(session.run(self._current_tensors))


class StepCounterHook(GlobalStepHook, SessionRunHook):
    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
    ) -> None:
        if (every_n_steps is None) == (every_n_secs is None):
            raise ValueError("exactly one of every_n_steps and every_n_secs should be provided.")
        self._timer = SecondOrStepTimer(every_n_secs, every_n_steps)
        self._output_dir, self._summary_writer = output_dir, summary_writer

    def begin(self) -> None:
        super().begin()
        self._summary_writer = _writer(self._summary_writer, self._output_dir)
        self._summary_tag = f"{get_or_create_global_step().op.name}/sec"

    def _log_and_record(self, elapsed_steps: int, elapsed_time: float, global_step: int) -> None:
        self._report(self._summary_tag, elapsed_steps / elapsed_time, global_step)

    def _report(self, tag: str, rate: float, global_step: int) -> None:
        if self._summary_writer is not None:
            self._summary_writer.add_summary(scalar_summary(tag, rate), global_step)
        logging.info("%s: %g", tag, rate)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step_if(self._timer.should_trigger_for_step, run_context, run_values.results)
        if step is not None:
            seconds, steps = self._timer.update_last_triggered_step(step)
            if seconds:
                self._log_and_record(steps, seconds, step)


class _BeforeStepHook(GlobalStepHook):
    """Has to know before a run whether it is due, and so goes by the step after the last one."""

    _timer: SecondOrStepTimer

    def begin(self) -> None:
        super().begin()
        self._next_step: int | None = None

    def _plan_run(self) -> bool:
        self._is_due = self._next_step is None or self._timer.should_trigger_for_step(self._next_step)
        return self._is_due

    def _finish_run(self, run_context: SessionRunContext, fetched: Any) -> int:
        step = self._read_step(run_context.session) if self._is_due else int(fetched) + self._lag
        if self._is_due:
            self._timer.update_last_triggered_step(step)
        self._next_step = step + 1
        return step


class SummarySaverHook(_BeforeStepHook, SessionRunHook):
    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
        scaffold: Any = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Exactly one of scaffold or summary_op must be provided.")
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._output_dir, self._summary_writer = output_dir, summary_writer
        self._scaffold, self._summary_op = scaffold, summary_op

    def begin(self) -> None:
        super().begin()
        self._summary_writer = _writer(self._summary_writer, self._output_dir)

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        fetches = {"global_step": self._global_step_tensor}
        if self._plan_run():
            summaries = self._summary_op if self._scaffold is None else self._scaffold.summary_op
            if summaries is not None:
                fetches["summary"] = summaries if isinstance(summaries, list) else [summaries]
        return SessionRunArgs(fetches)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if not self._summary_writer:
            return
        is_first = self._next_step is None
        step = self._finish_run(run_context, run_values.results["global_step"])
        if is_first:
            # TensorBoard drops what an interrupted job wrote after this step.
            self._summary_writer.add_session_log(protos.SessionLog(status=protos.SessionLog.START), step)
        for summary in run_values.results.get("summary", ()):
            self._summary_writer.add_summary(summary, step)

    def end(self, session: Any = None) -> None:
        if self._summary_writer:
            self._summary_writer.flush()


class ProfilerHook(_BeforeStepHook, SessionRunHook):
    """Traces a step now and then, for a trace viewer and for TensorBoard."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._output_dir = files.as_path(output_dir) or "."
        self._shown = show_dataflow, show_memory

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        self._plan_run()
        self._is_traced = self._is_due and self._next_step is not None
        options = protos.RunOptions(trace_level=protos.RunOptions.FULL_TRACE) if self._is_traced else None
        return SessionRunArgs(self._global_step_tensor, options=options)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._finish_run(run_context, run_values.results)
        if self._is_due and not self._is_traced:
            # The first run is not traced, but counts towards the period.
            self._timer.update_last_triggered_step(step - 1)
        if self._is_traced:
            trace = Timeline(run_values.run_metadata.step_stats).generate_chrome_trace_format(*self._shown)
            FileWriterCache.get(self._output_dir).add_run_metadata(run_values.run_metadata, f"step_{step}")
            files.write_atomically(os.path.join(self._output_dir, f"timeline-{step}.json"), trace)


class SummaryAtEndHook(SessionRunHook):
    def __init__(
        self, log_dir: Any = None, summary_writer: Any = None, summary_op: Any = None, feed_dict: Any = None
    ) -> None:
        if log_dir is None and summary_writer is None:
            raise ValueError("One of log_dir or summary_writer should be used.")
        self._log_dir, self._summary_writer = log_dir, summary_writer
        self._summary_op, self._feed_dict = summary_op, feed_dict

    def begin(self) -> None:
        self._global_step = get_or_create_global_step()
        self._summary_writer = _writer(self._summary_writer, self._log_dir)
        self._summaries = merge_all() if self._summary_op is None else self._summary_op

    def end(self, session: Any) -> None:
        if self._summaries is not None:
            summary, step = session.run([self._summaries, self._global_step], self._feed_dict)
            self._summary_writer.add_summary(summary, step)
        self._summary_writer.flush()
