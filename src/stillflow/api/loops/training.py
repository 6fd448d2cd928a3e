"""Whole training loops: `slim.learning.train` and `tf.contrib.training.train`."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

from stillflow.api import logging
from stillflow.api.grouping import group
from stillflow.api.loops.monitored import Hooks, MonitoredTrainingSession
from stillflow.api.loops.scaffold import Scaffold, default_local_init_op
from stillflow.api.loops.supervisor import USE_DEFAULT, Supervisor
from stillflow.api.saving.saver import Saver
from stillflow.api.variables.global_step import get_or_create_global_step
from stillflow.base import dtypes, errors
from stillflow.base.arguments import not_supported
from stillflow.graph.convert import constant
from stillflow.graph.emit import raw
from stillflow.graph.graph import Graph, get_default_graph
from stillflow.graph.naming import name_scope

_POLL_SECONDS = 0.5


def train(
    train_op: Any,
    logdir: Any,
    master: str = "",
    is_chief: bool = True,
    scaffold: Scaffold | None = None,
    hooks: Hooks = None,
    chief_only_hooks: Hooks = None,
    save_checkpoint_secs: float | None = 600,
    save_summaries_steps: int | None = 100,
    config: Any = None,
    max_wait_secs: float = 7200,
    run_metadata: Any = None,
) -> Any:
    """Gives the last value of `train_op`."""
    if logdir is None and is_chief and (save_summaries_steps or save_checkpoint_secs):
        saved = "save_summaries_steps" if save_summaries_steps else "save_checkpoint_secs"
        raise ValueError(f"logdir cannot be None when {saved} is not None")
    loss = None
    with MonitoredTrainingSession(
        master,
        is_chief,
        logdir,
        scaffold,
        hooks,
        chief_only_hooks,
        save_checkpoint_secs,
        save_summaries_steps,
        config=config,
        max_wait_secs=max_wait_secs,
    ) as sess:
        while not sess.should_stop():
            loss = sess.run(train_op, run_metadata=run_metadata)
    return loss


def slim_train_step(sess: Any, train_op: Any, global_step: Any, train_step_kwargs: Any) -> tuple[Any, Any]:
    """Takes a step, and gives the loss and whether to stop."""
    started = time.monotonic()
    loss = sess.run(train_op)
    seconds = time.monotonic() - started
    conditions = {
        name: train_step_kwargs[name] for name in ("should_log", "should_stop") if name in train_step_kwargs
    }
    step, holds = sess.run([global_step, conditions])
    if holds.get("should_log"):
        logging.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, seconds)
    return loss, holds.get("should_stop", False)


def _step_conditions(global_step: Any, number_of_steps: int | None, log_every_n_steps: int) -> dict[str, Any]:
    with name_scope("train_step"):
        conditions = {"should_stop": global_step >= number_of_steps if number_of_steps else constant(False)}
        if log_every_n_steps > 0:
            conditions["should_log"] = raw.Equal(global_step % log_every_n_steps, 0)
        return conditions


def _with_replicas(optimizers: list[Any], is_chief: bool, local_init_op: Any) -> tuple[Any, Any]:
    """The `local_init_op` and `ready_for_local_init_op` that these SyncReplicasOptimizers need."""
    if not optimizers:
        return local_init_op, None
    if local_init_op is USE_DEFAULT:
        local_init_op = default_local_init_op()
    steps = [each.chief_init_op if is_chief else each.local_step_init_op for each in optimizers]
    ready = raw.ConcatV2(
        [constant([], dtypes.string), *(each.ready_for_local_init_op for each in optimizers)], 0
    )
    return group(steps, [] if local_init_op is None else local_init_op), ready


def _start_threads(supervisor: Supervisor, sess: Any, first_step: float, runners: list[Any]) -> None:
    if supervisor.is_chief:
        supervisor.start_standard_services(sess)
        supervisor.start_queue_runners(sess, runners)
    while not supervisor.is_chief and sess.run(supervisor.global_step) < first_step:
        time.sleep(_POLL_SECONDS)
    supervisor.start_queue_runners(sess)


def slim_train(
    train_op: Any,
    logdir: Any,
    train_step_fn: Callable[..., tuple[Any, Any]] = slim_train_step,
    train_step_kwargs: Any = USE_DEFAULT,
    log_every_n_steps: int = 1,
    graph: Graph | None = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = USE_DEFAULT,
    init_feed_dict: Any = None,
    local_init_op: Any = USE_DEFAULT,
    init_fn: Any = None,
    ready_op: Any = USE_DEFAULT,
    summary_op: Any = USE_DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = USE_DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: float = 600,
    sync_optimizer: Any = None,
    session_config: Any = None,
    session_wrapper: Any = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Gives the last value of `train_op`."""
    if train_op is None:
        raise ValueError("train_op cannot be None.")
    if logdir is None and (summary_op is not USE_DEFAULT or saver is not None):
        raise ValueError(f"Cannot provide {'summary_op' if saver is None else 'saver'} because logdir=None")
    if number_of_steps is not None and number_of_steps <= 0:
        raise ValueError("`number_of_steps` must be either None or a positive number.")
    if sync_optimizer is not None and startup_delay_steps > 0:
        raise ValueError("startup_delay_steps must be zero when sync_optimizer is supplied.")
    if trace_every_n_steps is not None:
        not_supported("Tracing the ops of a step (`trace_every_n_steps`)")
    synchronized = (
        sync_optimizer if isinstance(sync_optimizer, list) else [sync_optimizer] * bool(sync_optimizer)
    )
    with (graph or get_default_graph()).as_default():
        global_step = get_or_create_global_step() if global_step is None else global_step
        if train_step_kwargs is USE_DEFAULT:
            train_step_kwargs = _step_conditions(global_step, number_of_steps, log_every_n_steps)
        local_init_op, ready_for_local_init_op = _with_replicas(synchronized, is_chief, local_init_op)
        tokens = [each.get_init_tokens_op() for each in synchronized if is_chief]
        supervisor = Supervisor(
            ready_op=ready_op,
            ready_for_local_init_op=ready_for_local_init_op,
            is_chief=is_chief,
            init_op=init_op,
            init_feed_dict=init_feed_dict,
            local_init_op=local_init_op,
            logdir=logdir,
            summary_op=summary_op,
            saver=saver or Saver(),
            global_step=global_step,
            save_summaries_secs=save_summaries_secs,
            save_model_secs=save_interval_secs,
            summary_writer=summary_writer,
            init_fn=init_fn,
        )
    if supervisor.summary_writer is not None:
        train_step_kwargs["summary_writer"] = supervisor.summary_writer
    runners = [each.get_chief_queue_runner() for each in synchronized]
    first_step = min(startup_delay_steps, number_of_steps or startup_delay_steps)
    loss = None
    while True:
        # An abort means that a parameter server has restarted.
        with contextlib.suppress(errors.AbortedError):
            with supervisor.managed_session(master, session_config, False, False) as sess:
                sess = session_wrapper(sess) if session_wrapper else sess
                _start_threads(supervisor, sess, first_step, runners)
                sess.run(tokens)
                with contextlib.suppress(errors.OutOfRangeError):
                    is_done = False
                    while not (is_done or supervisor.should_stop()):
                        loss, is_done = train_step_fn(sess, train_op, global_step, train_step_kwargs)
                # The saving thread must be gone before the last checkpoint is written.
                supervisor.stop(ignore_live_threads=ignore_live_threads)
                if supervisor.save_path:
                    logging.info("Finished training! Saving model to disk.")
                    supervisor.saver.save(sess, supervisor.save_path, global_step)
            return loss
