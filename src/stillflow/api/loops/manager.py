"""`tf.train.SessionManager`: gives a session whose variables are restored or initialized."""

import math
import time
from collections.abc import Callable
from logging import INFO
from typing import Any

from stillflow.api import logging
from stillflow.api.saving.management import get_checkpoint_state
from stillflow.api.session import Session
from stillflow.base import errors
from stillflow.base.text import as_text
from stillflow.graph.graph import Graph, get_default_graph

# Asking is cheap, so a worker starts as soon as the chief is ready.
_LONGEST_PAUSE_SECONDS = 1


def _unreadiness(sess: Session, op: Any) -> str | None:
    """What a ready op finds lacking, or None."""
    if op is None:
        return None
    try:
        missing = sess.run(op)
    except errors.FailedPreconditionError as error:
        if "uninitialized" not in str(error):
            raise
        return str(error)
    if missing is None or missing.dtype.kind == "i" or not missing.size:
        return None
    return "Variables not initialized: " + ", ".join(map(as_text, missing))


class SessionManager:
    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: Any = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("If you pass a ready_for_local_init_op you must also pass a local_init_op.")
        self._local_init_op, self._local_init_run_options = local_init_op, local_init_run_options
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op
        self._graph = graph or get_default_graph()
        self._pause = min(recovery_wait_secs, _LONGEST_PAUSE_SECONDS)

    def _restore(self, sess: Session, saver: Any, folder: Any, path: Any, patience: float) -> bool:
        """Whether there was a checkpoint to restore, at once or within `patience` seconds."""
        if folder and path:
            raise ValueError("Can not provide both checkpoint_dir and checkpoint_filename_with_path.")
        if not saver or not (folder or path):
            return False
        if path:
            saver.restore(sess, path)
            return True
        deadline = time.monotonic() + patience
        while not ((state := get_checkpoint_state(folder)) and state.model_checkpoint_path):
            if time.monotonic() >= deadline:
                return False
            time.sleep(self._pause)
        saver.restore(sess, state.model_checkpoint_path)
        saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        return True

    def _finish(self, sess: Session) -> str | None:
        """Initializes what is local. Gives the reason why the model is not ready, or None."""
        if self._local_init_op is not None:
            if lacking := _unreadiness(sess, self._ready_for_local_init_op):
                return f"Init operations did not make model ready for local_init. {lacking}"
            logging.info("Running local_init_op.")
            sess.run(self._local_init_op, options=self._local_init_run_options)
            logging.info("Done running local_init_op.")
        lacking = _unreadiness(sess, self._ready_op)
        return lacking and f"Init operations did not make model ready. {lacking}"

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Session], Any] | None = None,
    ) -> Session:
        sess = Session(master, self._graph, config)
        patience = max_wait_secs if wait_for_checkpoint else 0
        if not self._restore(sess, saver, checkpoint_dir, checkpoint_filename_with_path, patience):
            if init_op is None and not init_fn and self._local_init_op is None:
                raise RuntimeError(
                    "Model is not initialized and no init_op or init_fn or local_init_op was given"
                )
            if init_op is not None:
                sess.run(init_op, init_feed_dict)
            if init_fn:
                init_fn(sess)
        if problem := self._finish(sess):
            raise RuntimeError(
                f"{problem}\nA variable gets its value from the saver if there is a checkpoint, "
                "and otherwise from init_op or init_fn."
            )
        return sess

    def recover_session(
        self,
        master: str,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
    ) -> tuple[Session, bool]:
        """A session, and whether it was restored and is ready."""
        sess = Session(master, self._graph, config)
        patience = max_wait_secs if wait_for_checkpoint else 0
        is_restored = self._restore(sess, saver, checkpoint_dir, checkpoint_filename_with_path, patience)
        return sess, not self._finish(sess) and is_restored

    def wait_for_session(
        self, master: str, config: Any = None, max_wait_secs: float | None = math.inf
    ) -> Session:
        """For a worker, which leaves initializing the model to the chief."""
        started = time.monotonic()
        while problem := self._finish(sess := Session(master, self._graph, config)):
            sess.close()
            waited = time.monotonic() - started
            if max_wait_secs is not None and waited + self._pause > max_wait_secs:
                raise errors.DeadlineExceededError.of(
                    f"Session was not ready after waiting {waited:.0f} secs for the chief. {problem}"
                )
            logging.log_every_n(INFO, "Waiting for model to be ready. %s", 30, problem)
            time.sleep(self._pause)
        return sess
