"""scikit-learn 0.21."""

from typing import Any

import numpy as np
from sklearn import linear_model, metrics
from sklearn.base import clone


class LogisticRegression(linear_model.LogisticRegression):
    """Unless told otherwise it used liblinear, and fitted each class against the rest."""

    def __init__(
        self,
        penalty: Any = "l2",
        dual: bool = False,
        tol: float = 1e-4,
        C: float = 1.0,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "liblinear",
        max_iter: int = 100,
        multi_class: str = "ovr",
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        l1_ratio: float | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def _todays(self) -> Any:
        settings = self.get_params()
        penalty, ratio = settings.pop("penalty"), settings.pop("l1_ratio")
        del settings["multi_class"], settings["n_jobs"]
        model = linear_model.LogisticRegression(**settings)
        if model.get_params().get("penalty") == "l2":
            return model.set_params(penalty=None if penalty == "none" else penalty, l1_ratio=ratio)
        ratio = {"l1": 1.0, "elasticnet": ratio}.get(penalty, 0.0)
        return model.set_params(l1_ratio=ratio, C=np.inf if penalty in (None, "none") else self.C)

    def _is_against_rest(self) -> bool:
        return len(self.classes_) > 2 and (self.multi_class == "ovr" or self.solver == "liblinear")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LogisticRegression":
        from sklearn.utils import column_or_1d, compute_sample_weight

        X, y = np.asarray(X) if isinstance(X, np.matrix) else X, column_or_1d(y)
        model, self.classes_ = self._todays(), np.unique(y)
        if not self._is_against_rest():
            fitted = [model.fit(X, y, sample_weight)]
        else:
            # A class's weight counted only where it was the one against the rest.
            weights = compute_sample_weight(self.class_weight, y)
            given = 1 if sample_weight is None else np.asarray(sample_weight)
            model.set_params(class_weight=None)
            fitted = [
                clone(model).fit(X, y == each, given * np.where(y == each, weights, 1))
                for each in self.classes_
            ]
        self.coef_ = np.vstack([each.coef_ for each in fitted])
        self.intercept_ = np.hstack([each.intercept_ for each in fitted])
        self.n_iter_ = np.hstack([each.n_iter_ for each in fitted])
        self.__dict__.update(
            {name: value for name, value in vars(fitted[0]).items() if name.endswith("_in_")}
        )
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return super().decision_function(np.asarray(X) if isinstance(X, np.matrix) else X)

    def predict_proba(self, X: Any) -> np.ndarray:
        from scipy.special import expit, softmax

        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.column_stack([expit(-scores), expit(scores)])
        if not self._is_against_rest():
            return softmax(scores, axis=1)
        return expit(scores) / expit(scores).sum(axis=1, keepdims=True)


def Imputer(
    missing_values: Any = "NaN", strategy: str = "mean", axis: int = 0, verbose: int = 0, copy: bool = True
) -> Any:
    from sklearn.impute import SimpleImputer

    if axis:
        raise NotImplementedError("Imputer(axis=1) was last in scikit-learn 0.21. Transpose the data.")
    missing = np.nan if missing_values == "NaN" else missing_values
    return SimpleImputer(missing_values=missing, strategy=strategy, copy=copy)


def RandomizedPCA(n_components: int | None = None, **options: Any) -> Any:
    from sklearn.decomposition import PCA

    return PCA(n_components, svd_solver="randomized", **options)


def get_feature_names(self: Any, input_features: Any = None) -> list[str]:
    return self.get_feature_names_out(input_features).tolist()


def jaccard_similarity_score(
    y_true: Any, y_pred: Any, normalize: bool = True, sample_weight: Any = None
) -> Any:
    """With one label to a sample, it was the accuracy."""
    if np.ndim(y_true) < 2 or np.shape(y_true)[1] == 1:
        return metrics.accuracy_score(y_true, y_pred, normalize=normalize, sample_weight=sample_weight)
    mean = metrics.jaccard_score(
        y_true, y_pred, average="samples", sample_weight=sample_weight, zero_division=1
    )
    return mean if normalize else mean * (len(y_true) if sample_weight is None else np.sum(sample_weight))


def linear_assignment(X: Any) -> np.ndarray:
    """The cheapest pairing, as rows of a row and a column."""
    from scipy.optimize import linear_sum_assignment

    return np.column_stack(linear_sum_assignment(X))
