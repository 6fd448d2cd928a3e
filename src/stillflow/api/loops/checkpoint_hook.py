"""The hook that saves checkpoints, and its listeners."""

import os
from typing import Any

from google.protobuf import text_format

from stillflow.api import logging
from stillflow.api.default_graph import get_collection
from stillflow.api.summary.writer import FileWriterCache
from stillflow.api.train.hook import (
    GlobalStepHook,
    SecondOrStepTimer,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from stillflow.base import files, protos
from stillflow.graph.keys import GraphKeys

_BYTES_AS_SLOW_AS_A_NODE = 1000


def _as_text(graph_def: Any) -> str:
    """`str` is ten times as fast on nodes, and `text_format` four times on a data set held as a constant."""
    is_mostly_data = graph_def.ByteSize() > _BYTES_AS_SLOW_AS_A_NODE * len(graph_def.node)
    return text_format.MessageToString(graph_def) if is_mostly_data else str(graph_def)


def record_graph(graph: Any, saver: Any, folder: Any, writer: Any) -> None:
    """Leaves the graph in `folder` as graph.pbtxt, and in the writer's events. Either may be None."""
    graph_def = graph.as_graph_def(add_shapes=True)
    if folder:
        files.makedirs(folder)
        files.write_atomically(os.path.join(folder, "graph.pbtxt"), _as_text(graph_def))
    if writer is not None:
        writer.add_graph(graph_def)
        writer.add_meta_graph(protos.MetaGraphDef(graph_def=graph_def, saver_def=saver and saver.saver_def))


def checkpoint_log(save_path: str) -> Any:
    return protos.SessionLog(status=protos.SessionLog.CHECKPOINT, checkpoint_path=save_path)


class CheckpointSaverListener:
    def begin(self) -> None:
        """Called once, while nodes can still be added to the graph."""

    def before_save(self, session: Any, global_step_value: int) -> None:
        """Called before each checkpoint is written."""

    def after_save(self, session: Any, global_step_value: int) -> bool | None:
        """Giving True stops the training."""

    def end(self, session: Any, global_step_value: int) -> None:
        """Called after the last checkpoint."""


class CheckpointSaverHook(GlobalStepHook, SessionRunHook):
    """Saves at the start, every so often, and at the end."""

    def __init__(
        self,
        checkpoint_dir: files.PathLike,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Any = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
        listeners: list[CheckpointSaverListener] | None = None,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("You cannot provide both saver and scaffold.")
        self._checkpoint_dir = files.as_path(checkpoint_dir)
        self._save_path = os.path.join(self._checkpoint_dir, checkpoint_basename)
        self._saver, self._scaffold = saver, scaffold
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._listeners = listeners or []

    def begin(self) -> None:
        super().begin()
        self._summary_writer = FileWriterCache.get(self._checkpoint_dir)
        for listener in self._listeners:
            listener.begin()

    def after_create_session(self, session: Any, coord: Any) -> None:
        record_graph(session.graph, self._get_saver(), self._checkpoint_dir, self._summary_writer)
        step = self._read_step(session)
        self._save(session, step)
        self._timer.update_last_triggered_step(step)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step_if(self._timer.should_trigger_for_step, run_context, run_values.results)
        if step is not None:
            self._timer.update_last_triggered_step(step)
            if self._save(run_context.session, step):
                run_context.request_stop()

    def end(self, session: Any) -> None:
        step = self._read_step(session)
        if step != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)

    def _save(self, session: Any, step: int) -> bool:
        """Whether a listener wants the training to stop."""
        logging.info("Saving checkpoints for %d into %s.", step, self._save_path)
        for listener in self._listeners:
            listener.before_save(session, step)
        self._get_saver().save(session, self._save_path, global_step=step)
        self._summary_writer.add_session_log(checkpoint_log(self._save_path), step)
        wishes = [listener.after_save(session, step) for listener in self._listeners]
        return any(wishes)

    def _get_saver(self) -> Any:
        if self._scaffold is not None:
            return self._scaffold.saver
        if self._saver is None:
            savers = get_collection(GraphKeys.SAVERS)
            if len(savers) != 1:
                raise RuntimeError(
                    f"{'More than one item' if savers else 'No items'} in collection {GraphKeys.SAVERS}. "
                    "Pass the saver to use to CheckpointSaverHook."
                )
            self._saver = savers[0]
        return self._saver
