"""A forest's settings, and the ops that train it and ask it."""

import math
from typing import Any

import numpy as np

from stillflow.api.array.creation import one_hot
from stillflow.api.array.gather import gather
from stillflow.api.array.joining import concat
from stillflow.api.assertions import assert_less
from stillflow.api.control_flow.actions import py_func
from stillflow.api.grouping import group, with_dependencies
from stillflow.api.math.reductions import reduce_mean, reduce_sum
from stillflow.api.math.segments import unsorted_segment_sum
from stillflow.api.random import random_uniform
from stillflow.api.variables.variable import Variable
from stillflow.base import dtypes, nest
from stillflow.base.arguments import not_supported
from stillflow.frameworks.forest import growth
from stillflow.graph.basics import cast, shape_of, size_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.tensor import Tensor

# Settings that choose another algorithm, each with the one value that we have.
_ONLY = {
    "model_name": "all_dense",
    "split_finish_name": "basic",
    "split_pruning_name": "none",
    "split_name": "less_or_equal",
    "initialize_average_splits": False,
    "inference_tree_paths": False,
    "param_file": None,
}


class ForestHParams:
    """Needs the keywords `num_classes` and `num_features`. In a regression, the classes are the outputs."""

    num_classes: int
    num_features: int
    regression: bool = False
    base_random_seed: int = 0

    def __init__(
        self,
        num_trees: int = 100,
        max_nodes: int = 10000,
        bagging_fraction: float = 1.0,
        num_splits_to_consider: int = 0,
        feature_bagging_fraction: float = 1.0,
        max_fertile_nodes: int = 0,
        split_after_samples: int = 250,
        **kwargs: Any,
    ) -> None:
        self.num_trees, self.max_nodes, self.max_fertile_nodes = num_trees, max_nodes, max_fertile_nodes
        self.bagging_fraction, self.feature_bagging_fraction = bagging_fraction, feature_bagging_fraction
        self.num_splits_to_consider, self.split_after_samples = num_splits_to_consider, split_after_samples
        vars(self).update(_ONLY | kwargs)

    def values(self) -> dict[str, Any]:
        return vars(self)

    def fill(self) -> "ForestHParams":
        self.num_outputs = self.num_classes if self.regression else 1
        self.num_output_columns = self.num_classes + 1
        self.bagged_num_features = int(self.feature_bagging_fraction * self.num_features)
        self.num_splits_to_consider = self.num_splits_to_consider or min(
            max(10, math.isqrt(self.num_features)), 1000
        )
        return self


def ParseDataTensorOrDict(data: Any) -> tuple[Tensor, None, None]:
    """The dense features as one matrix. There are never sparse ones, so there is no layout to describe."""
    if any(isinstance(part, SparseTensor) for part in nest.flatten(data)):
        not_supported("A forest on sparse features")
    parts = [
        cast(convert_to_tensor(x), dtypes.float32)
        for x in (nest.flatten(data) if isinstance(data, dict) else [data])
    ]
    return concat([raw.Reshape(x, [shape_of(x)[0], -1]) for x in parts], 1), None, None


def ParseLabelTensorOrDict(labels: Any) -> Tensor:
    is_named = isinstance(labels, dict)
    return ParseDataTensorOrDict(labels)[0] if is_named else cast(convert_to_tensor(labels), dtypes.float32)


class RandomForestGraphs:
    """The trees are in ordinary variables, which a Saver keeps, though not in 1.15's form."""

    def __init__(self, params: ForestHParams, training: bool = True, **others: Any) -> None:
        changed = [key for key, value in _ONLY.items() if getattr(params, key) != value]
        if unusual := changed + [key for key, value in others.items() if value is not None]:
            not_supported(f"A forest with its own {unusual[0]}")
        self.params = params.fill()
        tallies = np.zeros((params.num_trees, params.num_output_columns))
        roots = growth.leaves(np.arange(params.num_trees), tallies, params.num_splits_to_consider)
        with name_scope("forest"):
            kept: list[Any] = [
                Variable(x, False, validate_shape=False, name=name) for name, x in roots._asdict().items()
            ]
        self._nodes: Any = growth.Nodes(*kept)
        random = np.random.default_rng(params.base_random_seed)
        usable = [random.permutation(params.num_features)[: params.bagged_num_features] for _ in tallies]
        self._growth = growth.Growth(
            np.array(usable), params.max_nodes, params.split_after_samples, params.bagging_fraction
        )

    def _matrix(self, input_data: Any) -> Tensor:
        x = ParseDataTensorOrDict(input_data)[0]
        return raw.EnsureShape(x, shape=[None, self.params.num_features])

    def _tallies(self, labels: Any, weights: Any) -> Tensor:
        labels, count = ParseLabelTensorOrDict(labels), self.params.num_classes
        if self.params.regression:
            targets = raw.Reshape(labels, [-1, count])
        else:
            classes = cast(raw.Reshape(labels, [-1]), dtypes.int32)
            is_valid = assert_less(
                raw.Maximum(classes, -classes * count), count, message="A label is not a class."
            )
            targets = one_hot(with_dependencies([is_valid], classes), count)
        tallies = concat([raw.OnesLike(targets[:, :1]), targets], 1)
        return tallies if weights is None else tallies * raw.Reshape(weights, [-1, 1])

    def training_graph(
        self,
        input_data: Any,
        input_labels: Any,
        num_trainers: int = 1,
        trainer_id: int = 0,
        input_weights: Any = None,
    ) -> Operation:
        if num_trainers != 1:
            not_supported("A forest with several trainers")

        def grow(x: Any, tallies: Any, seed: Any, *nodes: Any) -> Any:
            return list(self._growth.step(growth.Nodes(*nodes), x, tallies, int(seed)))

        seed = random_uniform([], 0, 2**31 - 1, dtypes.int32, self.params.base_random_seed or None)
        given = [self._matrix(input_data), self._tallies(input_labels, input_weights), seed, *self._nodes]
        grown = py_func(grow, given, [x.dtype.base_dtype for x in self._nodes], name="grow_trees")
        return group(
            *(raw.Assign(x, y, validate_shape=False) for x, y in zip(self._nodes, grown)), name="train"
        )

    def inference_graph(self, input_data: Any) -> tuple[Tensor, Tensor, Tensor]:
        """The mean of the trees' answers, an empty path for each tree, and the answers' variance."""
        nodes, trees = self._nodes, self.params.num_trees
        given = [self._matrix(input_data), trees, nodes.left, nodes.feature, nodes.threshold]
        reached = py_func(growth.leaves_reached, given, dtypes.int32, stateful=False, name="find_leaves")
        tallies = gather(nodes.tally, reached)
        tallies.set_shape([None, trees, self.params.num_output_columns])
        answers = raw.DivNoNan(tallies[..., 1:], tallies[..., :1])
        mean = reduce_mean(answers, 1, name="probabilities")
        return mean, raw.Fill(shape_of(reached), ""), reduce_mean(raw.Square(answers - mean[:, None]), 1)

    def average_size(self) -> Tensor:
        return cast(size_of(self._nodes.tree.value()), dtypes.float32) / self.params.num_trees

    def training_loss(self, features: Any, labels: Any, name: str = "training_loss") -> Tensor:
        """As in 1.15, it only tells that the trees still grow."""
        return raw.Neg(self.average_size(), name=name)

    def validation_loss(self, features: Any, labels: Any) -> Tensor:
        return self.training_loss(features, labels, "validation_loss")

    def feature_importances(self) -> Tensor:
        """Each feature's share of the splits."""
        is_split = cast(raw.NotEqual(self._nodes.left, growth.LEAF), dtypes.float32)
        return unsorted_segment_sum(is_split, self._nodes.feature, self.params.num_features) / reduce_sum(
            is_split
        )
