"""Branches and loops over library functions, which is how 1.15 builds them inside a dataset's functions."""

from collections.abc import Sequence
from typing import Any

from stillflow.base import dtypes
from stillflow.graph.kernel import Array, ExternalKernel
from stillflow.graph.registry import Effect, kernel


def _call(k: ExternalKernel, reference: Any, inputs: Sequence[Any]) -> Sequence[Array]:
    results, k.run.sources = k.function(reference, inputs)(k.run, ((), k.run.sources))
    return results


def _holds(condition: Array) -> bool:
    return bool(condition.size if condition.ndim else condition)


@kernel("If", "StatelessIf", shape=None, effect=Effect.EXTERNAL)
def _if(k: ExternalKernel, condition: Array, *inputs: Any) -> Sequence[Array]:
    return _call(k, k.attrs["then_branch" if _holds(condition) else "else_branch"], inputs)


@kernel("Case", shape=None, effect=Effect.EXTERNAL)
def _case(k: ExternalKernel, index: Array, *inputs: Any) -> Sequence[Array]:
    branches = k.attrs["branches"]
    return _call(k, branches[int(index) if 0 <= index < len(branches) else -1], inputs)


@kernel("While", "StatelessWhile", shape=None, effect=Effect.EXTERNAL)
def _while(k: ExternalKernel, *values: Any) -> Sequence[Array]:
    while _holds(_call(k, k.attrs["cond"], values)[0]):
        k.run.check_alive()
        changes = zip(k.attrs["T"], values, _call(k, k.attrs["body"], values))
        values = tuple(old if dtype is dtypes.resource else new for dtype, old, new in changes)
    return values
