"""k-means as an Estimator."""

import math
from collections.abc import Iterator
from typing import Any

from stillflow.api import clustering
from stillflow.api.array.joining import concat
from stillflow.api.grouping import group
from stillflow.api.math.reductions import reduce_sum
from stillflow.api.scores.means import mean
from stillflow.api.train.hook import SessionRunArgs, SessionRunHook
from stillflow.api.variables.global_step import get_global_step
from stillflow.frameworks.estimator.estimator import Estimator
from stillflow.frameworks.estimator.export_outputs import PredictOutput
from stillflow.frameworks.estimator.spec import EstimatorSpec
from stillflow.frameworks.feature_columns.models import input_layer
from stillflow.graph.tensor import Tensor


class _PlaceCentres(SessionRunHook):
    def __init__(self, is_ready: Any, init_op: Any) -> None:
        self._is_ready, self._init_op = is_ready, init_op

    def after_create_session(self, session: Any, coord: Any) -> None:
        if not session.run(self._is_ready):
            session.run(self._init_op)


class _StopWhenSettled(SessionRunHook):
    def __init__(self, loss: Tensor, tolerance: float) -> None:
        self._loss, self._tolerance, self._last = loss, tolerance, math.nan

    def before_run(self, run_context: Any) -> SessionRunArgs:
        return SessionRunArgs(self._loss)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if abs(run_values.results - self._last) / (1 + abs(self._last)) < self._tolerance:
            run_context.request_stop()
        self._last = run_values.results


def _points(features: Any, feature_columns: Any) -> Tensor:
    if not isinstance(features, dict):
        return features
    if feature_columns:
        return input_layer(features, feature_columns)
    return concat([features[key] for key in sorted(features)], 1)


class KMeansClustering(Estimator):
    SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE = (
        clustering.SQUARED_EUCLIDEAN_DISTANCE,
        clustering.COSINE_DISTANCE,
    )
    RANDOM_INIT, KMEANS_PLUS_PLUS_INIT = clustering.RANDOM_INIT, clustering.KMEANS_PLUS_PLUS_INIT
    SCORE, CLUSTER_INDEX, ALL_DISTANCES = "score", "cluster_index", "all_distances"
    CLUSTER_CENTERS_VAR_NAME = clustering.CLUSTERS_VAR_NAME

    def __init__(
        self,
        num_clusters: int,
        model_dir: Any = None,
        initial_clusters: Any = RANDOM_INIT,
        distance_metric: str = SQUARED_EUCLIDEAN_DISTANCE,
        random_seed: int = 0,
        use_mini_batch: bool = True,
        mini_batch_steps_per_iteration: int = 1,
        kmeans_plus_plus_num_retries: int = 2,
        relative_tolerance: float | None = None,
        config: Any = None,
        feature_columns: Any = None,
    ) -> None:
        options = (
            initial_clusters,
            distance_metric,
            use_mini_batch,
            mini_batch_steps_per_iteration,
            random_seed,
        )

        def model_fn(features: Any, mode: str) -> EstimatorSpec:
            model = clustering.KMeans(
                _points(features, feature_columns), num_clusters, *options, kmeans_plus_plus_num_retries
            )
            (distances,), (nearest,), (scores,), is_ready, init_op, step = model.training_graph()
            loss = reduce_sum(scores)
            predictions = {self.ALL_DISTANCES: distances, self.CLUSTER_INDEX: nearest}
            exports = {key: PredictOutput(value) for key, value in predictions.items()}
            hooks: list[SessionRunHook] = [_PlaceCentres(is_ready, init_op)]
            if relative_tolerance is not None:
                hooks.append(_StopWhenSettled(loss, relative_tolerance))
            return EstimatorSpec(
                mode,
                predictions,
                loss,
                group(step, get_global_step().assign_add(1)),
                {self.SCORE: mean(loss)},
                exports | {"serving_default": exports[self.CLUSTER_INDEX]},
                training_hooks=hooks,
            )

        super().__init__(model_fn, model_dir, config)

    def _predicted(self, input_fn: Any, key: str) -> Iterator[Any]:
        return (result[key] for result in self.predict(input_fn, [key]))

    def predict_cluster_index(self, input_fn: Any) -> Iterator[Any]:
        return self._predicted(input_fn, self.CLUSTER_INDEX)

    def transform(self, input_fn: Any) -> Iterator[Any]:
        """Each point's distances to all the centres."""
        return self._predicted(input_fn, self.ALL_DISTANCES)

    def score(self, input_fn: Any) -> float:
        """The sum, over the first batch, of each point's distance to its centre."""
        return self.evaluate(input_fn, steps=1)[self.SCORE]

    def cluster_centers(self) -> Any:
        return self.get_variable_value(self.CLUSTER_CENTERS_VAR_NAME)
