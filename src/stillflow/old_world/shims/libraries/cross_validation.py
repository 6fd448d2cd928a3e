"""The splitters of `sklearn.cross_validation`, which took the data first and were lists of splits."""

from typing import Any

import numpy as np
from sklearn import model_selection


def KFold(n: int, n_folds: int = 3, shuffle: bool = False, random_state: Any = None) -> list[Any]:
    splitter = model_selection.KFold(n_folds, shuffle=shuffle, random_state=random_state if shuffle else None)
    return list(splitter.split(np.arange(n)))


def StratifiedKFold(y: Any, n_folds: int = 3, shuffle: bool = False, random_state: Any = None) -> list[Any]:
    seed = random_state if shuffle else None
    return list(model_selection.StratifiedKFold(n_folds, shuffle=shuffle, random_state=seed).split(y, y))


def ShuffleSplit(
    n: int, n_iter: int = 10, test_size: Any = 0.1, train_size: Any = None, random_state: Any = None
) -> list[Any]:
    options = {"test_size": test_size, "train_size": train_size, "random_state": random_state}
    return list(model_selection.ShuffleSplit(n_iter, **options).split(np.arange(n)))


def StratifiedShuffleSplit(
    y: Any, n_iter: int = 10, test_size: Any = 0.1, train_size: Any = None, random_state: Any = None
) -> list[Any]:
    options = {"test_size": test_size, "train_size": train_size, "random_state": random_state}
    return list(model_selection.StratifiedShuffleSplit(n_iter, **options).split(y, y))


def LeaveOneOut(n: int) -> list[Any]:
    return KFold(n, n)
