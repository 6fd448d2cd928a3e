"""Evaluates checkpoints: what Estimator, `tf.contrib.training` and `slim.evaluation` share."""

import itertools
import time
from collections.abc import Callable
from typing import Any

from stillflow.api import logging
from stillflow.api.default_graph import get_collection
from stillflow.api.loops.control_hooks import FinalOpsHook, StopAfterNEvalsHook
from stillflow.api.loops.monitored import Hooks, MonitoredSession
from stillflow.api.loops.reporting_hooks import SummaryAtEndHook
from stillflow.api.loops.scaffold import ChiefSessionCreator, Scaffold
from stillflow.api.saving.management import checkpoints_iterator
from stillflow.api.saving.saver import Saver
from stillflow.api.summary.nodes import merge_all
from stillflow.api.variables.initializers import Zeros
from stillflow.api.variables.scope import get_variable
from stillflow.api.variables.updates import assign_add
from stillflow.base import dtypes
from stillflow.graph.keys import GraphKeys

_USE_DEFAULT: Any = 0


def get_or_create_eval_step() -> Any:
    """The local variable that counts the batches of an evaluation."""
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.EVAL_STEP]
    if not get_collection(GraphKeys.EVAL_STEP):
        get_variable(GraphKeys.EVAL_STEP, [], dtypes.int64, Zeros(), trainable=False, collections=keys)
    return get_collection(GraphKeys.EVAL_STEP)[0]


def _evaluator(
    master: str, scaffold: Any, eval_ops: Any, feed_dict: Any, final: FinalOpsHook, hooks: Hooks, config: Any
) -> Callable[[Any], Any]:
    """A function that evaluates a checkpoint and gives the final values."""
    step = get_or_create_eval_step()
    fetches = None if eval_ops is None else [eval_ops, assign_add(step, 1)]
    all_hooks = [*(hooks or ()), final]

    def evaluate(path: Any) -> Any:
        logging.info("Starting evaluation at %s", time.strftime("%Y-%m-%dT%H:%M:%SZ"))
        with MonitoredSession(ChiefSessionCreator(scaffold, master, config, None, path), all_hooks) as sess:
            while fetches is not None and not sess.should_stop():
                sess.run(fetches, feed_dict)
        logging.info("Finished evaluation at %s", time.strftime("%Y-%m-%d-%H:%M:%S"))
        return final.final_ops_values

    return evaluate


def evaluate_once(
    checkpoint_path: Any,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    hooks: Hooks = None,
    config: Any = None,
) -> Any:
    final = FinalOpsHook(final_ops, final_ops_feed_dict)
    return _evaluator(master, scaffold, eval_ops, feed_dict, final, hooks, config)(checkpoint_path)


def evaluate_repeatedly(
    checkpoint_dir: Any,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    eval_interval_secs: float = 60,
    hooks: Hooks = None,
    config: Any = None,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Any:
    final = FinalOpsHook(final_ops, final_ops_feed_dict)
    evaluate = _evaluator(master, scaffold, eval_ops, feed_dict, final, hooks, config)
    paths = checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn)
    for path in itertools.islice(paths, max_number_of_evaluations):
        evaluate(path)
    return final.final_ops_values


def _slim_hooks(logdir: Any, num_evals: int, summary_op: Any, feed_dict: Any, hooks: Hooks) -> Hooks:
    summary_op = merge_all() if summary_op is _USE_DEFAULT else summary_op
    writing = [] if summary_op is None else [SummaryAtEndHook(logdir, None, summary_op, feed_dict)]
    return [StopAfterNEvalsHook(num_evals), *writing, *(hooks or ())]


def _slim_scaffold(init_op: Any, feed_dict: Any, init_fn: Any, variables: Any) -> Scaffold:
    return Scaffold(init_op, feed_dict, init_fn, saver=None if variables is None else Saver(variables))


def slim_evaluate_once(
    master: str,
    checkpoint_path: Any,
    logdir: Any,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = _USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    session_config: Any = None,
    hooks: Hooks = None,
) -> Any:
    hooks = _slim_hooks(logdir, num_evals, summary_op, summary_op_feed_dict, hooks)
    scaffold = _slim_scaffold(initial_op, initial_op_feed_dict, None, variables_to_restore)
    work = (eval_op, eval_op_feed_dict, final_op, final_op_feed_dict)
    return evaluate_once(checkpoint_path, master, scaffold, *work, hooks, session_config)


def slim_evaluation_loop(
    master: str,
    checkpoint_dir: Any,
    logdir: Any,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    init_fn: Any = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = _USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    session_config: Any = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
    hooks: Hooks = None,
) -> Any:
    hooks = _slim_hooks(logdir, num_evals, summary_op, summary_op_feed_dict, hooks)
    scaffold = _slim_scaffold(initial_op, initial_op_feed_dict, init_fn, variables_to_restore)
    work = (eval_op, eval_op_feed_dict, final_op, final_op_feed_dict)
    limits = (max_number_of_evaluations, timeout, timeout_fn)
    return evaluate_repeatedly(
        checkpoint_dir, master, scaffold, *work, eval_interval_secs, hooks, session_config, *limits
    )
