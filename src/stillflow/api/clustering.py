"""`tf.contrib.factorization.KMeans`: Lloyd's algorithm, on whole batches or on mini-batches."""

from typing import Any

from stillflow.api.array.creation import ones, ones_like
from stillflow.api.array.gather import gather
from stillflow.api.array.joining import concat
from stillflow.api.control_flow.branches import cond
from stillflow.api.grouping import group, identity
from stillflow.api.math.arithmetic import maximum
from stillflow.api.math.casts import cast
from stillflow.api.math.products import matmul
from stillflow.api.math.reductions import argmin, reduce_min, reduce_sum
from stillflow.api.math.segments import unsorted_segment_sum
from stillflow.api.math.sequences import range_
from stillflow.api.nn.normalization import l2_normalize
from stillflow.api.random import random_shuffle
from stillflow.api.variables.updates import assign, assign_add
from stillflow.api.variables.variable import Variable
from stillflow.base import dtypes
from stillflow.base.arguments import not_supported
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.tensor import Tensor

SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE = "squared_euclidean", "cosine"
RANDOM_INIT, KMEANS_PLUS_PLUS_INIT = "random", "kmeans_plus_plus"
# Added to a cluster's size, so that an empty one moves to the origin.
_EMPTY = 1e-6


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
        if isinstance(initial_clusters, str) and initial_clusters != RANDOM_INIT:
            not_supported("KMeans with a named initial_clusters other than 'random'")
        if mini_batch_steps_per_iteration != 1:
            not_supported("KMeans with mini_batch_steps_per_iteration above 1")
        self._inputs = inputs if isinstance(inputs, list) else [inputs]
        self._count, self._initial, self._seed = num_clusters, initial_clusters, random_seed
        self._is_cosine, self._use_mini_batch = distance_metric == COSINE_DISTANCE, use_mini_batch

    def _scaled(self, points: Any) -> Tensor:
        points = convert_to_tensor(points, dtypes.float32)
        return l2_normalize(points, axis=1) if self._is_cosine else points

    def _distances(self, points: Tensor, centres: Tensor) -> Tensor:
        products = matmul(points, self._scaled(centres), transpose_b=True)
        if self._is_cosine:
            return 1 - products
        return reduce_sum(points * points, 1, keepdims=True) - 2 * products + reduce_sum(centres * centres, 1)

    def _first_centres(self, points: Tensor) -> Tensor:
        if callable(self._initial):
            return self._scaled(self._initial(self._inputs, self._count))
        if not isinstance(self._initial, str):
            return self._scaled(self._initial)
        order = random_shuffle(range_(shape_of(points)[0]), seed=self._seed)
        return gather(points, gather(order, range_(self._count), name="needs_a_point_for_each_cluster"))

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
        centres = Variable([], name="clusters", dtype=dtypes.float32, validate_shape=False)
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
