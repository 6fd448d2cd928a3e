"""From an EstimatorSpec to what each mode runs."""

from collections.abc import Iterator
from typing import Any

from stillflow.api.default_graph import add_to_collection, get_collection
from stillflow.api.grouping import group
from stillflow.api.loops.checkpoint_hook import CheckpointSaverHook
from stillflow.api.loops.control_hooks import NanTensorHook
from stillflow.api.loops.evaluation import get_or_create_eval_step
from stillflow.api.loops.monitored import MonitoredSession, MonitoredTrainingSession
from stillflow.api.loops.reporting_hooks import LoggingTensorHook
from stillflow.api.loops.scaffold import Scaffold
from stillflow.api.saving.saver import Saver
from stillflow.api.scores.means import mean
from stillflow.api.summary.nodes import scalar
from stillflow.api.train.hook import SessionRunHook
from stillflow.api.variables.collections import local_variables_initializer
from stillflow.api.variables.global_step import get_global_step
from stillflow.frameworks.estimator.run_config import RunConfig
from stillflow.frameworks.estimator.spec import LOSS_METRIC_KEY, EstimatorSpec
from stillflow.graph.graph import get_default_graph
from stillflow.graph.keys import GraphKeys


class DatasetInitializer(SessionRunHook):
    def __init__(self, initializer: Any) -> None:
        self._initializer = initializer

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._initializer)


class IteratorInitializer(DatasetInitializer):
    def __init__(self, iterator: Any) -> None:
        super().__init__(iterator.initializer)


def parse_iterator_result(result: Any) -> tuple[Any, Any]:
    """The features and the labels, if there are any."""
    if not isinstance(result, (list, tuple)):
        return result, None
    if len(result) != 2:
        raise ValueError(
            f"input_fn should return (features, labels) as a len 2 tuple, not {len(result)} items."
        )
    return result[0], result[1]


def parse_input_fn_result(result: Any) -> tuple[Any, Any, list[Any]]:
    """The features, the labels, and the hooks that a dataset needs."""
    if not hasattr(result, "make_initializable_iterator"):
        return *parse_iterator_result(result), []
    with get_default_graph().device("/cpu:0"):
        iterator = result.make_initializable_iterator()
        return *parse_iterator_result(iterator.get_next()), [DatasetInitializer(iterator.initializer)]


def _saving_hooks(spec: EstimatorSpec, config: RunConfig, hooks: list[Any], listeners: Any) -> list[Any]:
    """The hook that saves checkpoints, unless the user has one. Whichever it is gets the listeners."""
    own = [hook for hook in (*hooks, *spec.training_chief_hooks) if isinstance(hook, CheckpointSaverHook)]
    period = config.save_checkpoints_secs or None, config.save_checkpoints_steps or None
    added = (
        [CheckpointSaverHook(config.model_dir, *period, scaffold=spec.scaffold)]
        if any(period) and not own
        else []
    )
    if listeners:
        if not own + added:
            raise ValueError(
                "There should be a CheckpointSaverHook to use saving_listeners. "
                "Set save_checkpoints_steps or save_checkpoints_secs in the RunConfig."
            )
        saving = (own + added)[0]
        saving._listeners = list(dict.fromkeys([*saving._listeners, *listeners]))
    return added


def training_session(
    spec: EstimatorSpec, config: RunConfig, hooks: list[Any], listeners: Any
) -> MonitoredSession:
    if not any(summary.op.name == "loss" for summary in get_collection(GraphKeys.SUMMARIES)):
        scalar("loss", spec.loss)
    add_to_collection(GraphKeys.LOSSES, spec.loss)
    if not (spec.scaffold.saver or get_collection(GraphKeys.SAVERS)):
        kept = config.keep_checkpoint_max, config.keep_checkpoint_every_n_hours
        add_to_collection(
            GraphKeys.SAVERS, Saver(None, False, True, *kept, defer_build=True, save_relative_paths=True)
        )
    hooks = [*hooks, NanTensorHook(spec.loss)]
    if config.log_step_count_steps:
        hooks.append(
            LoggingTensorHook({"loss": spec.loss, "step": get_global_step()}, config.log_step_count_steps)
        )
    hooks += spec.training_hooks
    return MonitoredTrainingSession(
        config.master,
        config.is_chief,
        config.model_dir,
        spec.scaffold,
        hooks,
        [*_saving_hooks(spec, config, hooks, listeners), *spec.training_chief_hooks],
        save_checkpoint_secs=None,
        save_summaries_steps=config.save_summary_steps,
        config=config.session_config,
        log_step_count_steps=config.log_step_count_steps,
        max_wait_secs=config.session_creation_timeout_secs,
    )


def evaluation_ops(spec: EstimatorSpec) -> tuple[dict[str, Any], Any]:
    """The results by name, and the op that takes in a batch."""
    for name in (LOSS_METRIC_KEY, GraphKeys.GLOBAL_STEP):
        if name in spec.eval_metric_ops:
            raise ValueError(
                f"Metric with name {name!r} is not allowed, because Estimator already defines it."
            )
    metrics = sorted({**spec.eval_metric_ops, LOSS_METRIC_KEY: mean(spec.loss)}.items())
    values = {name: value for name, (value, _) in metrics} | {GraphKeys.GLOBAL_STEP: get_global_step()}
    return values, group([update for _, (_, update) in metrics])


def evaluation_scaffold(spec: EstimatorSpec) -> Scaffold:
    """A model's own `local_init_op` cannot know of the totals and the count that evaluation adds."""
    if (own := spec.scaffold.local_init_op) is None:
        return spec.scaffold
    get_or_create_eval_step()
    return Scaffold(local_init_op=group(local_variables_initializer(), own), copy_from_scaffold=spec.scaffold)


def selected_predictions(predictions: Any, keys: Any) -> Any:
    if keys is None:
        return predictions
    if not isinstance(predictions, dict):
        raise ValueError("predict_keys argument is not valid in case of non-dict predictions.")
    if not (selected := {key: value for key, value in predictions.items() if key in keys}):
        raise ValueError(f"Expected to run at least one output from {list(predictions)}, provided {keys}.")
    return selected


def examples_in(batch: Any) -> Iterator[Any]:
    if not isinstance(batch, dict):
        return iter(batch)
    shapes = {key: getattr(value, "shape", ()) for key, value in batch.items()}
    if len({shape[:1] for shape in shapes.values()}) > 1 or () in shapes.values():
        raise ValueError(
            f"Batch length of predictions should be same, but their shapes are {shapes}. "
            "Pass yield_single_examples=False to get whole batches."
        )
    return (dict(zip(batch, example)) for example in zip(*batch.values()))
