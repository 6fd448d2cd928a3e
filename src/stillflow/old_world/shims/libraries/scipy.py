"""SciPy 1.3, apart from the image functions of `scipy.misc`."""

import collections
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

ModeResult = collections.namedtuple("ModeResult", "mode count")

dense = property(lambda matrix: matrix.toarray())
adjoint = property(lambda matrix: matrix.conj().T)


def mode(a: Any, axis: int | None = 0, nan_policy: str = "propagate") -> ModeResult:
    """The axis was kept, and the values could be text."""
    values = np.asarray(a)
    if axis is None:
        values, axis = values.ravel(), 0
    if values.dtype.kind in "iuf":
        return ModeResult(*scipy.stats.mode(values, axis, nan_policy, keepdims=True))
    kinds, codes = np.unique(values, return_inverse=True)
    found = scipy.stats.mode(codes.reshape(values.shape), axis, keepdims=True)
    return ModeResult(kinds[found.mode], found.count)


def itemfreq(a: Any) -> np.ndarray:
    return np.column_stack(np.unique(a, return_counts=True))


def chisqprob(chisq: Any, df: Any) -> Any:
    return scipy.stats.chi2.sf(chisq, df)


def binom_test(x: Any, n: Any = None, p: float = 0.5, alternative: str = "two-sided") -> float:
    successes, trials = (x[0], sum(x)) if np.size(x) == 2 else (x, n)
    return scipy.stats.binomtest(int(successes), int(trials), p, alternative).pvalue


def simps(y: Any, x: Any = None, dx: float = 1, axis: int = -1, even: str = "avg") -> Any:
    """With an odd number of intervals, one at either end was a trapezoid."""
    y = np.moveaxis(np.asarray(y), axis, -1)
    if x is None:
        x = dx * np.arange(y.shape[-1])
    x = np.broadcast_to(np.moveaxis(x, axis, -1) if np.ndim(x) > 1 else x, y.shape)
    if y.shape[-1] % 2:
        return scipy.integrate.simpson(y, x=x)

    def in_two(curved: slice, straight: slice) -> Any:
        edge = np.trapezoid(y[..., straight], x[..., straight])
        return edge + (scipy.integrate.simpson(y[..., curved], x=x[..., curved]) if y.shape[-1] > 2 else 0)

    first, last = in_two(slice(-1), slice(-2, None)), in_two(slice(1, None), slice(2))
    return {"first": first, "last": last, "avg": (first + last) / 2}[even]


def derivative(func: Any, x0: Any, dx: float = 1.0, n: int = 1, args: Any = (), order: int = 3) -> Any:
    """By central differences over `order` points."""
    if order <= n or order % 2 == 0:
        raise ValueError("'order' must be odd, and greater than 'n'.")
    steps = np.arange(order) - order // 2
    weights = np.linalg.inv(np.vander(steps, increasing=True))[n] * scipy.special.factorial(n)
    return sum(weight * func(x0 + step * dx, *args) for step, weight in zip(steps, weights)) / dx**n


class interp2d:
    """Over a grid. Scattered points are refused."""

    def __init__(
        self,
        x: Any,
        y: Any,
        z: Any,
        kind: str = "linear",
        copy: bool = True,
        bounds_error: bool = False,
        fill_value: Any = None,
    ) -> None:
        x, y, z = np.asarray(x), np.asarray(y), np.asarray(z)
        if x.ndim == 2 and (x == x[0]).all() and (y[:, 0] == y.T).all():
            x, y = x[0], y[:, 0]
        if z.size != x.size * y.size:
            raise NotImplementedError("interp2d over scattered points was last in SciPy 1.13. Use griddata.")
        self.x, self.y, degree = np.sort(x), np.sort(y), {"linear": 1, "cubic": 3, "quintic": 5}[kind]
        values = z.reshape(y.size, x.size)[np.ix_(np.argsort(y), np.argsort(x))]
        self._spline = scipy.interpolate.RectBivariateSpline(self.x, self.y, values.T, kx=degree, ky=degree)
        self.bounds_error, self.fill_value = bounds_error, fill_value

    def __call__(self, x: Any, y: Any, dx: int = 0, dy: int = 0, assume_sorted: bool = False) -> np.ndarray:
        x, y = np.sort(np.atleast_1d(x)), np.sort(np.atleast_1d(y))
        is_outside = ((x < self.x[0]) | (x > self.x[-1])) | ((y < self.y[0]) | (y > self.y[-1]))[:, None]
        if self.bounds_error and is_outside.any():
            raise ValueError("Values out of range.")
        values = self._spline(x, y, dx=dx, dy=dy).T
        if self.fill_value is not None:
            values[is_outside] = self.fill_value
        return values[0] if len(values) == 1 else values


def _of_vectors(name: str) -> Callable[..., Any]:
    def distance(u: Any, v: Any, *more: Any, **options: Any) -> Any:
        """A row or a column served as a vector."""
        today = getattr(importlib.import_module("scipy.spatial.distance"), name)
        return today(*(np.atleast_1d(np.asarray(x).squeeze()) for x in (u, v)), *more, **options)

    distance.__name__ = distance.__qualname__ = name
    return distance


cityblock, correlation, cosine, euclidean, sqeuclidean = map(
    _of_vectors, ["cityblock", "correlation", "cosine", "euclidean", "sqeuclidean"]
)
