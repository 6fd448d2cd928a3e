"""The trees as arrays with a row for each node, and how a batch grows them.

A leaf takes its first examples as candidate splits, counts the later ones on each side of each, and splits
on the best once it has seen enough. A tally is a total weight, followed by the weighted sum of the targets.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LEAF = -1


class Nodes(NamedTuple):
    """The first rows are the roots."""

    tree: np.ndarray
    left: np.ndarray
    """The child for values up to the threshold, or LEAF. The other child is the next row."""
    feature: np.ndarray
    threshold: np.ndarray
    tally: np.ndarray
    candidate_count: np.ndarray
    candidate_feature: np.ndarray
    candidate_threshold: np.ndarray
    contested: np.ndarray
    """The tally of the examples that the candidates have been tried on."""
    won: np.ndarray
    """For each candidate, the tally of those that went left."""


def leaves(trees: np.ndarray, tallies: np.ndarray, candidates: int) -> Nodes:
    count, width = tallies.shape
    return Nodes(
        tree=trees.astype(np.int32),
        left=np.full(count, LEAF, np.int32),
        feature=np.zeros(count, np.int32),
        threshold=np.zeros(count, np.float32),
        tally=tallies.astype(np.float32),
        candidate_count=np.zeros(count, np.int32),
        candidate_feature=np.zeros((count, candidates), np.int32),
        candidate_threshold=np.zeros((count, candidates), np.float32),
        contested=np.zeros((count, width), np.float32),
        won=np.zeros((count, candidates, width), np.float32),
    )


def leaves_reached(
    x: np.ndarray, trees: int, left: np.ndarray, feature: np.ndarray, threshold: np.ndarray
) -> np.ndarray:
    """For each example and tree."""
    at = np.tile(np.arange(trees, dtype=np.int32), (len(x), 1))
    while (is_inner := left[at] != LEAF).any():
        goes_right = np.take_along_axis(x, feature[at], 1) > threshold[at]
        at = np.where(is_inner, left[at] + goes_right, at)
    return at


def _purity(tallies: np.ndarray) -> np.ndarray:
    """It rises as the variance of the targets falls, which for one-hot ones is Gini's impurity."""
    return np.square(tallies[..., 1:]).sum(-1) / np.maximum(tallies[..., 0], np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class Growth:
    usable_features: np.ndarray
    """A row for each tree."""
    max_nodes: int
    split_after_samples: float
    bagging_fraction: float

    def _contest(
        self, nodes: Nodes, leaf: int, x: np.ndarray, tallies: np.ndarray, random: np.random.Generator
    ) -> None:
        have = nodes.candidate_count[leaf]
        new = min(nodes.candidate_feature.shape[1] - have, len(x))
        chosen = random.choice(self.usable_features[nodes.tree[leaf]], new)
        nodes.candidate_feature[leaf, have : have + new] = chosen
        nodes.candidate_threshold[leaf, have : have + new] = x[np.arange(new), chosen]
        nodes.candidate_count[leaf] += new
        goes_left = x[new:, nodes.candidate_feature[leaf]] <= nodes.candidate_threshold[leaf]
        nodes.won[leaf] += goes_left.T @ tallies[new:]
        nodes.contested[leaf] += tallies[new:].sum(0)

    def _split(self, nodes: Nodes, leaf: int, first_child: int) -> Nodes | None:
        """Gives the two children. If no candidate parts the examples, the leaf starts over with others."""
        sides = np.stack([nodes.won[leaf], nodes.contested[leaf] - nodes.won[leaf]], 1)
        scores = np.where((sides[..., 0] > 0).all(1), _purity(sides).sum(1), -np.inf)
        best = scores.argmax()
        nodes.candidate_count[leaf] = nodes.contested[leaf] = nodes.won[leaf] = 0
        if scores[best] == -np.inf:
            return None
        nodes.left[leaf] = first_child
        nodes.feature[leaf] = nodes.candidate_feature[leaf, best]
        nodes.threshold[leaf] = nodes.candidate_threshold[leaf, best]
        return leaves(nodes.tree[[leaf, leaf]], sides[best], len(scores))

    def step(self, before: Nodes, x: np.ndarray, tallies: np.ndarray, seed: int) -> Nodes:
        nodes, random = Nodes(*map(np.array, before)), np.random.default_rng(seed)
        trees, sizes = len(self.usable_features), np.bincount(nodes.tree)
        reached = leaves_reached(x, trees, nodes.left, nodes.feature, nodes.threshold)
        bags = [random.permutation(len(x))[: int(len(x) * self.bagging_fraction)] for _ in range(trees)]
        children: list[Nodes] = []
        for tree, bag in enumerate(bags):
            for leaf in np.unique(reached[bag, tree]):
                rows = bag[reached[bag, tree] == leaf]
                nodes.tally[leaf] += tallies[rows].sum(0)
                if sizes[tree] >= self.max_nodes:
                    continue
                self._contest(nodes, leaf, x[rows], tallies[rows], random)
                is_due = nodes.contested[leaf, 0] >= self.split_after_samples
                if is_due and (pair := self._split(nodes, leaf, len(nodes.tree) + 2 * len(children))):
                    children.append(pair)
                    sizes[tree] += 2
        return Nodes(*map(np.concatenate, zip(nodes, *children)))
