"""`tf.contrib.factorization.KMeans`: Lloyd's algorithm, on whole batches or on mini-batches."""

from typing import Any

from stillflow.api.array.creation import ones, ones_like
from stillflow.api.array.gather import gather
from stillflow.api.array.joining import concat
from stillflow.api.control_flow.branches import cond
from stillflow.api.control_flow.loops import while_loop
from stillflow.api.grouping import group, identity
from stillflow.api.math.arithmetic import maximum
from stillflow.api.math.casts import cast
from stillflow.api.math.products import matmul
from stillflow.api.math.reductions import argmin, reduce_min, reduce_sum
from stillflow.api.math.segments import unsorted_segment_sum
from stillflow.api.math.sequences import range_
from stillflow.api.nn.normalization import l2_normalize
from stillflow.api.random import multinomial, random_shuffle
from stillflow.api.variables.updates import assign, assign_add
from stillflow.api.variables.variable import Variable
from stillflow.base import dtypes
from stillflow.base.arguments import not_supported
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE = "squared_euclidean", "cosine"
RANDOM_INIT, KMEANS_PLUS_PLUS_INIT = "random", "kmeans_plus_plus"
CLUSTERS_VAR_NAME = "clusters"
# Added to a cluster's size, so that an empty one moves to the origin.
_EMPTY = 1e-6


def nearest_neighbors(points: Any, centers: Any, k: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """For each point, the indices of its `k` nearest centres and the squares of the distances to them."""
    with name_scope(name, "NearestNeighbors", [points, centers]):
        points, centers = (convert_to_tensor(x, dtypes.float32) for x in (points, centers))
        count = raw.Minimum(cast(k, dtypes.int32), shape_of(centers)[0])
        closeness, indices = raw.TopKV2(-_squared_distances(points, centers), count)
        return cast(indices, dtypes.int64), -closeness


def _squared_distances(points: Tensor, centres: Tensor) -> Tensor:
    products = matmul(points, centres, transpose_b=True)
    return reduce_sum(points * points, 1, keepdims=True) - 2 * products + reduce_sum(centres * centres, 1)


class KMeans:
    def __init__(
        self,
        inputs: Any,
        num_clusters: Any,
        initial_clusters: Any = RANDOM_INIT,
        distance_metric: str = SQUARED_EUCLIDEAN_DISTANCE,
        use_mini_batch: bool = False,
        mini_batch_steps_per_iteration: int = 1,
        random_seed: int = 0,
        kmeans_plus_plus_num_retries: int = 2,
        kmc2_chain_length: int = 200,
    ) -> None:
        if distance_metric not in (SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE):
            raise ValueError(f"Unsupported distance metric {distance_metric!r}")
        if isinstance(initial_clusters, str) and initial_clusters not in (RANDOM_INIT, KMEANS_PLUS_PLUS_INIT):
            not_supported(f"KMeans with initial_clusters={initial_clusters!r}")
        if mini_batch_steps_per_iteration != 1:
            not_supported("KMeans with mini_batch_steps_per_iteration above 1")
        self._inputs = inputs if isinstance(inputs, list) else [inputs]
        self._count, self._initial, self._seed = num_clusters, initial_clusters, random_seed
        self._tries = 1 + max(kmeans_plus_plus_num_retries, 0)
        self._is_cosine, self._use_mini_batch = distance_metric == COSINE_DISTANCE, use_mini_batch

    def _scaled(self, points: Any) -> Tensor:
        points = convert_to_tensor(points, dtypes.float32)
        return l2_normalize(points, axis=1) if self._is_cosine else points

    def _distances(self, points: Tensor, centres: Tensor) -> Tensor:
        if self._is_cosine:
            return 1 - matmul(points, self._scaled(centres), transpose_b=True)
        return _squared_distances(points, centres)

    def _first_centres(self, points: Tensor) -> Tensor:
        if callable(self._initial):
            return self._scaled(self._initial(self._inputs, self._count))
        if not isinstance(self._initial, str):
            return self._scaled(self._initial)
        if self._initial == KMEANS_PLUS_PLUS_INIT:
            return self._spread_centres(points)
        order = random_shuffle(range_(shape_of(points)[0]), seed=self._seed)
        return gather(points, gather(order, range_(self._count), name="needs_a_point_for_each_cluster"))

    def _spread_centres(self, points: Tensor) -> Tensor:
        """k-means++: each is the best of a few points, drawn by their distance from the centres so far."""

        def add(centres: Tensor, gaps: Tensor) -> tuple[Tensor, Tensor]:
            drawn = gather(points, multinomial([raw.Log(gaps + _EMPTY)], self._tries, self._seed)[0])
            left = raw.Minimum(gaps[:, None], maximum(self._distances(points, drawn), 0.0))
            best = argmin(reduce_sum(left, 0), output_type=dtypes.int32)
            return concat([centres, drawn[best][None]], 0), left[:, best]

        first = random_shuffle(points, self._seed)[:1]
        start = first, maximum(self._distances(points, first)[:, 0], 0.0)
        shapes = TensorShape([None, None]), TensorShape([None])
        return while_loop(lambda centres, _: shape_of(centres)[0] < self._count, add, start, shapes)[0]

    def _step(self, centres: Variable, points: Tensor, nearest: Tensor) -> Any:
        sums = unsorted_segment_sum(points, nearest, self._count)
        sizes = unsorted_segment_sum(ones_like(nearest), nearest, self._count)
        joined = cast(sizes, dtypes.float32)[:, None]
        if not self._use_mini_batch:
            return assign(centres, self._scaled(sums / (joined + _EMPTY)), validate_shape=False)
        seen = Variable(ones([self._count], dtypes.int64))
        totals = cast(assign_add(seen, sizes), dtypes.float32)[:, None]
        return group(assign_add(centres, (sums - joined * centres) / totals))

    def training_graph(self) -> tuple[Any, ...]:
        """For each input its distances to all centres, nearest centre and distance to that; then whether the
        centres are initialized, the op that initializes them, and the training op."""
        centres = Variable([], name=CLUSTERS_VAR_NAME, dtype=dtypes.float32, validate_shape=False)
        is_ready = Variable(False, name="initialized")
        batches = [self._scaled(batch) for batch in self._inputs]
        points = concat(batches, 0)

        def initialize() -> Tensor:
            placed = assign(centres, self._first_centres(points), validate_shape=False)
            with placed.graph.control_dependencies([placed]):
                return identity(assign(is_ready, True))

        init_op = cond(is_ready, lambda: identity(is_ready), initialize)
        distances = tuple(self._distances(batch, identity(centres)) for batch in batches)
        nearest = tuple(argmin(each, 1) for each in distances)
        scores = tuple(maximum(reduce_min(each, 1), 0.0) for each in distances)
        return distances, nearest, scores, is_ready, init_op, self._step(centres, points, concat(nearest, 0))
