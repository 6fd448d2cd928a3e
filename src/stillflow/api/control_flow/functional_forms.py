"""`while_v2` and `cond_v2`. They compute what 1.15's do, and build Switch and Merge nodes for it."""

from collections.abc import Callable
from typing import Any

from stillflow.api.control_flow import branches, loops
from stillflow.base import nest


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    maximum_iterations: Any = None,
    name: str | None = None,
    return_same_structure: bool = True,
    back_prop: bool = True,
) -> Any:
    arguments: dict[str, Any] = {**locals(), "return_same_structure": True}
    results = loops.while_loop(**arguments)
    leaves = nest.flatten(results)
    return leaves[0] if len(leaves) == 1 and not return_same_structure else results


def cond_v2(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str = "cond") -> Any:
    return branches.cond(pred, true_fn, false_fn, strict=True, name=name)
