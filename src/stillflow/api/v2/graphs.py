"""Version 2's scopes, control flow and gradients."""

import contextlib
from collections.abc import Callable
from typing import Any

from stillflow.api import default_graph, grouping
from stillflow.api import gradients as differentiation
from stillflow.api.control_flow import branches, loops
from stillflow.graph import naming
from stillflow.graph.tensor import TensorLike


class name_scope(naming.name_scope):
    def __init__(self, name: str) -> None:
        if not isinstance(name, (str, bytes)):
            raise ValueError(f"name for name_scope must be a string, not {name!r}.")
        super().__init__(name)


def device(device_name: Any) -> contextlib.AbstractContextManager[None]:
    if callable(device_name):
        raise RuntimeError("tf.compat.v2.device does not support functions. Use tf.device.")
    return default_graph.device(device_name)


def cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """A list of one result stays a list."""
    return branches.cond(pred, true_fn, false_fn, strict=True, name=name)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: TensorLike = None,
    name: str | None = None,
) -> Any:
    """A list of one variable stays a list."""
    return loops.while_loop(
        cond,
        body,
        loop_vars,
        shape_invariants,
        parallel_iterations,
        back_prop,
        swap_memory,
        name=name,
        maximum_iterations=maximum_iterations,
        return_same_structure=True,
    )


def tuple_(tensors: Any, control_inputs: Any = None, name: str | None = None) -> list[Any]:
    return grouping.tuple_(tensors, name, control_inputs)


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = differentiation.UnconnectedGradients.NONE,
) -> list[Any]:
    return differentiation.gradients(
        ys,
        xs,
        grad_ys,
        name,
        colocate_gradients_with_ops=True,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
        stop_gradients=stop_gradients,
        unconnected_gradients=unconnected_gradients,
    )


def hessians(
    ys: Any, xs: Any, gate_gradients: bool = False, aggregation_method: Any = None, name: str = "hessians"
) -> list[Any]:
    return differentiation.hessians(
        ys, xs, name, gate_gradients=gate_gradients, aggregation_method=aggregation_method
    )
