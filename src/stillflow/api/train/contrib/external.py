"""Minimizing a loss with an optimizer that works on one NumPy vector, such as SciPy's L-BFGS."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.array.creation import zeros_like
from stillflow.api.array.joining import concat
from stillflow.api.gradients import gradients
from stillflow.api.grouping import group
from stillflow.api.logging import get_logger
from stillflow.api.math.casts import cast
from stillflow.api.placeholders import placeholder
from stillflow.api.variables.collections import trainable_variables
from stillflow.base import dtypes
from stillflow.graph.defaults import session_for
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def _packed(tensors: list[Any]) -> Tensor:
    return concat([cast(raw.Reshape(tensor, [-1]), dtypes.float64) for tensor in tensors], 0)


class ExternalOptimizerInterface:
    """Subclasses define `_minimize`, which gives the best vector."""

    def __init__(
        self,
        loss: Any,
        var_list: Any = None,
        equalities: Any = None,
        inequalities: Any = None,
        var_to_bounds: Any = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._vars = trainable_variables() if var_list is None else list(var_list)
        if not self._vars:
            raise ValueError("No variables to optimize.")
        self._loss, self._packed_var = loss, _packed(self._vars)
        self._packed_loss_grad = self._gradient(loss)
        self._equalities, self._inequalities = (
            [(term, self._gradient(term)) for term in terms or ()] for terms in (equalities, inequalities)
        )
        self._packed_bounds = None if var_to_bounds is None else self._bounds(var_to_bounds)
        self._fed = placeholder(dtypes.float64, self._packed_var.shape)
        parts = raw.SplitV(
            self._fed, [var.shape.num_elements() for var in self._vars], 0, num_split=len(self._vars)
        )
        self._load = group(
            [
                var.assign(raw.Reshape(cast(part, var.dtype.base_dtype), var.shape))
                for var, part in zip(self._vars, parts)
            ]
        )

    def _gradient(self, scalar: Tensor) -> Tensor:
        found = gradients(scalar, self._vars)
        return _packed([zeros_like(var) if grad is None else grad for grad, var in zip(found, self._vars)])

    def _bounds(self, var_to_bounds: dict[Any, Any]) -> list[tuple[float, float]]:
        bounds: list[tuple[float, float]] = []
        for var in self._vars:
            limits = var_to_bounds.get(var, (-np.inf, np.inf))
            bounds += zip(*(np.broadcast_to(limit, var.shape.as_list()).flat for limit in limits))
        return bounds

    def minimize(
        self,
        session: Any = None,
        feed_dict: Any = None,
        fetches: Any = None,
        step_callback: Any = None,
        loss_callback: Any = None,
        **run_kwargs: Any,
    ) -> None:
        """`loss_callback` gets the values of `fetches` at every evaluation of the loss."""
        session = session or session_for(self._loss, None)

        def at(vector: np.ndarray, wanted: Any) -> Any:
            session.run(self._load, {self._fed: vector})
            return session.run(wanted, feed_dict, **run_kwargs)

        def loss_and_gradient(vector: np.ndarray) -> tuple[Any, np.ndarray]:
            loss, gradient, *fetched = at(vector, [self._loss, self._packed_loss_grad, *(fetches or ())])
            if loss_callback is not None:
                loss_callback(*fetched)
            return np.asarray(loss).item(), gradient

        def functions(pairs: list[tuple[Tensor, Tensor]], index: int) -> list[Callable[[np.ndarray], Any]]:
            return [functools.partial(at, wanted=pair[index]) for pair in pairs]

        best = session.run(self._packed_var)
        try:
            best = self._minimize(
                initial_val=best.copy(),
                loss_grad_func=loss_and_gradient,
                equality_funcs=functions(self._equalities, 0),
                equality_grad_funcs=functions(self._equalities, 1),
                inequality_funcs=functions(self._inequalities, 0),
                inequality_grad_funcs=functions(self._inequalities, 1),
                packed_bounds=self._packed_bounds,
                step_callback=step_callback or (lambda vector: None),
                optimizer_kwargs=self.optimizer_kwargs,
            )
        finally:
            # A run that is interrupted leaves the first values, as in 1.15, and never a trial point.
            session.run(self._load, {self._fed: best})

    def _minimize(self, **problem: Any) -> np.ndarray:
        raise NotImplementedError("To use ExternalOptimizerInterface, subclass it and define _minimize.")


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    def _minimize(self, **problem: Any) -> np.ndarray:
        import scipy.optimize

        settings = {"method": "L-BFGS-B", **problem["optimizer_kwargs"]}
        if taken := settings.keys() & {"jac", "callback", "constraints", "bounds"}:
            raise ValueError(
                f"Optimizer keyword arg {min(taken)!r} is set automatically and cannot be injected manually. "
                "Use var_to_bounds, equalities, inequalities or step_callback."
            )
        constraints = [
            {"type": kind, "fun": value, "jac": gradient}
            for kind, name in (("eq", "equality"), ("ineq", "inequality"))
            for value, gradient in zip(problem[f"{name}_funcs"], problem[f"{name}_grad_funcs"])
        ]
        result = scipy.optimize.minimize(
            problem["loss_grad_func"],
            problem["initial_val"],
            jac=True,
            callback=problem["step_callback"],
            constraints=constraints,
            bounds=problem["packed_bounds"],
            **settings,
        )
        report = "Optimization terminated with:\n  Message: %s\n  Objective function value: %f"
        get_logger().info(report, result.message, result.fun)
        return result.x
