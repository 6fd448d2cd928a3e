"""The layers of a monitored session: hooks innermost, then threads, then recovery.

Each keeps the next in `_sess`, a chain that programs follow to reach the plain session.
"""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api import logging
from stillflow.api.queues.coordinator import Coordinator
from stillflow.api.train.hook import SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues
from stillflow.base import errors, protos

PREEMPTIONS = (errors.AbortedError, errors.UnavailableError)
"""What a session raises when a task that it works with has gone or restarted."""
_RETRY_SECONDS = 0.1


class _Wrapper:
    _sess: Any

    @property
    def graph(self) -> Any:
        return self._sess.graph

    @property
    def sess_str(self) -> Any:
        return self._sess.sess_str


def _add_feeds(feeds: Any, more: Any, givers: str) -> Any:
    if not feeds or not more:
        return feeds or more
    if shared := feeds.keys() & more.keys():
        raise RuntimeError(f"Same tensor is fed by {givers}. Conflict(s): {list(shared)}")
    return {**feeds, **more}


def _merged_options(options: Any, more: Any) -> Any:
    """The higher trace level, the longer timeout, and every switch that either sets."""
    merged = protos.RunOptions()
    merged.MergeFrom(options)
    merged.MergeFrom(more)
    merged.trace_level = max(options.trace_level, more.trace_level)
    merged.timeout_in_ms = max(options.timeout_in_ms, more.timeout_in_ms)
    return merged


class HookedSession(_Wrapper):
    def __init__(self, sess: Any, hooks: Sequence[SessionRunHook]) -> None:
        self._sess, self._hooks = sess, hooks
        self._should_stop = False

    def should_stop(self) -> bool:
        return self._should_stop

    def close(self) -> None:
        self._sess.close()

    def run(self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        if self._should_stop:
            raise RuntimeError("Run called even after should_stop requested.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._sess)
        options = protos.RunOptions() if options is None else options
        run_metadata = protos.RunMetadata() if run_metadata is None else run_metadata
        wanted, hook_feeds = [], None
        for hook in self._hooks:
            request = hook.before_run(context)
            wanted.append(request and request.fetches)
            if request and request.feed_dict:
                hook_feeds = _add_feeds(hook_feeds, request.feed_dict, "two hooks")
            if request and request.options is not None:
                options = _merged_options(options, request.options)
        feeds = _add_feeds(feed_dict, hook_feeds, "a SessionRunHook and user")
        results = self._sess.run(
            [fetches, *(x for x in wanted if x is not None)], feeds, options, run_metadata
        )
        for_hooks = iter(results[1:])
        for hook, asked in zip(self._hooks, wanted):
            own = None if asked is None else next(for_hooks)
            hook.after_run(context, SessionRunValues(own, options, run_metadata))
        self._should_stop = context.stop_requested
        return results[0]


class CoordinatedSession(_Wrapper):
    def __init__(self, sess: HookedSession, coord: Coordinator, stop_grace_period_secs: float) -> None:
        self._sess, self._coord, self._grace = sess, coord, stop_grace_period_secs

    def should_stop(self) -> bool:
        self._coord.raise_requested_exception()
        return self._coord.should_stop() or self._sess.should_stop()

    def close(self) -> None:
        self._coord.request_stop()
        try:
            self._coord.join(stop_grace_period_secs=self._grace, ignore_live_threads=True)
        finally:
            self._sess.close()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._sess.run(*args, **kwargs)
        except errors.OpError as error:
            if not isinstance(error, PREEMPTIONS):
                # An input thread that fails closes its queue, and its error is then the real cause.
                self._coord.raise_requested_exception()
            raise

    def attempt(self, work: Callable[["CoordinatedSession"], Any]) -> Any:
        return work(self)


class RecoverableSession(_Wrapper):
    """Starts again from the last checkpoint when a task of the cluster is lost."""

    def __init__(self, create: Callable[[], CoordinatedSession]) -> None:
        self._create = create
        self._open()

    def _open(self) -> None:
        while True:
            try:
                self._sess = self._create()
                return
            except PREEMPTIONS as error:
                logging.info("A session could not be created, and will be tried again: %s", error)
                time.sleep(_RETRY_SECONDS)

    def attempt(self, work: Callable[[CoordinatedSession], Any]) -> Any:
        """The result of `work`, which is given a new session for as long as it is interrupted."""
        while True:
            try:
                return work(self._sess)
            except PREEMPTIONS as error:
                logging.info("The session was interrupted, and a new one will be created: %s", error)
                self.close()
                self._open()

    def should_stop(self) -> bool:
        try:
            return self.attempt(CoordinatedSession.should_stop)
        except Exception:
            # A thread has failed, and closing the session raises its error.
            return True

    def close(self) -> None:
        with contextlib.suppress(*PREEMPTIONS):
            self._sess.close()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self.attempt(lambda sess: sess.run(*args, **kwargs))
