"""Datasets that count, draw random numbers, or choose among other datasets."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.array.creation import one_hot
from stillflow.api.array.gather import gather
from stillflow.api.data import arguments
from stillflow.api.data.dataset import Dataset, Function, derive
from stillflow.api.data.transformations import Transformation, scan
from stillflow.api.math.reductions import reduce_max
from stillflow.api.structure import specs
from stillflow.api.structure.specs import TensorSpec
from stillflow.base import dtypes
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor

_INTEGER = TensorSpec((), dtypes.int64)
# The count that each class starts with, so that the first estimates of their shares are not wild.
_PRIOR_COUNT = 10.0


def Counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64) -> Dataset:
    first, stride = convert_to_tensor(start, dtype, "start"), convert_to_tensor(step, dtype, "step")
    return Dataset.from_tensors(0).repeat().apply(scan(first, lambda state, _: (state + stride, state)))


class RandomDataset(Dataset):
    def __init__(self, seed: Any = None) -> None:
        super().__init__(raw.RandomDataset(*arguments.seeds(seed), **specs.output_attrs(_INTEGER)), _INTEGER)


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    if not isinstance(choice := choice_dataset.element_spec, TensorSpec) or not choice.is_compatible_with(
        _INTEGER
    ):
        raise TypeError("`choice_dataset` must be a dataset of scalar `tf.int64` tensors.")
    structure = functools.reduce(specs.widened, (dataset.element_spec for dataset in datasets))
    variants = [dataset._variant_tensor for dataset in datasets]
    return derive("DirectedInterleaveDataset", choice_dataset, variants, structure=structure)


def sample_from_datasets(datasets: Sequence[Dataset], weights: Any = None, seed: Any = None) -> Dataset:
    def choose(shares: Tensor, seeds: Tensor) -> Tensor:
        return raw.StatelessMultinomial(raw.ExpandDims(raw.Log(shares), 0), 1, seeds)[0, 0]

    if not isinstance(weights, Dataset):
        shares = convert_to_tensor([1.0] * len(datasets) if weights is None else weights, name="weights")
        if not shares.dtype.is_floating:
            raise TypeError(
                "`weights` must be convertible to a tensor of `tf.float32` or `tf.float64` elements."
            )
        if not shares.shape.is_compatible_with([len(datasets)]):
            raise ValueError("`weights` must be a vector of length `len(datasets)`.")
        weights = Dataset.from_tensors(shares).repeat()
    return choose_from_datasets(datasets, Dataset.zip((weights, RandomDataset(seed).batch(2))).map(choose))


def rejection_resample(
    class_func: Function, target_dist: Any, initial_dist: Any = None, seed: Any = None
) -> Transformation:
    """Gives pairs of a class and an element, dropping some so that the classes have the target's shares."""

    def apply(dataset: Dataset) -> Dataset:
        target = convert_to_tensor(target_dist, dtypes.float32, "target_dist")
        is_spread = type(dataset.element_spec) is tuple

        def weigh(counts: Tensor, labelled: Any) -> Any:
            label = labelled[0]
            if initial_dist is None:
                counts += one_hot(label, raw.Size(target))
            ratios = raw.DivNoNan(target, counts)
            return counts, (gather(ratios, label) / reduce_max(ratios), labelled)

        def is_kept(weighed: Any, seeds: Tensor) -> Tensor:
            return raw.StatelessRandomUniform(np.zeros(0, np.int32), seeds) < weighed[0]

        counts = (
            raw.OnesLike(target) * _PRIOR_COUNT
            if initial_dist is None
            else convert_to_tensor(initial_dist, dtypes.float32)
        )
        labelled = dataset.map(lambda *parts: (class_func(*parts), parts if is_spread else parts[0]))
        drawn = Dataset.zip((labelled.apply(scan(counts, weigh)), RandomDataset(seed).batch(2)))
        return drawn.filter(is_kept).map(lambda weighed, seeds: weighed[1])

    return apply
