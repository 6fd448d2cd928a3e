"""Branches and loops as a meta graph lists them. TensorFlow needs that to differentiate what it imports."""

from collections.abc import Callable
from typing import Any

from stillflow.base import protos
from stillflow.graph.flow.branch import Branch
from stillflow.graph.flow.context import FlowContext
from stillflow.graph.flow.loop import Loop


def _values_def(context: FlowContext, rename: Callable[[str], str]) -> Any:
    external = dict(context.captures)
    if isinstance(context, Branch):
        external[context.predicate] = context.predicate
    values = [*external, *external.values(), *(output for op in context.members for output in op.outputs)]
    return protos.ValuesDef(
        values=sorted({rename(tensor.name) for tensor in values}),
        external_values={rename(outside.name): rename(inside.name) for outside, inside in external.items()},
    )


def context_def(context: FlowContext, export_scope: str | None) -> Any:
    """A CondContextDef or WhileContextDef, or None for a context outside the scope."""
    prefix = export_scope.rstrip("/") + "/" if export_scope else ""
    if not context.name.startswith(prefix) or context.pivot is None:
        return None

    def rename(name: str) -> str:
        return name.removeprefix(prefix)

    pivot = rename(context.pivot.outputs[0].name)
    if isinstance(context, Loop):
        limit = context.maximum_iterations
        message = protos.WhileContextDef(
            parallel_iterations=context.parallel_iterations,
            back_prop=context.back_prop,
            swap_memory=context.swap_memory,
            pivot_name=rename(context.condition.name),
            pivot_for_pred_name=rename(context.variables[0].current.name),
            pivot_for_body_name=pivot,
            loop_enter_names=[rename(variable.enter.outputs[0].name) for variable in context.variables],
            loop_exit_names=[rename(variable.result().name) for variable in context.variables],
            maximum_iterations_name="" if limit is None else rename(limit.name),
        )
    else:
        assert isinstance(context, Branch)
        predicate = rename(context.predicate.name)
        message = protos.CondContextDef(pred_name=predicate, pivot_name=pivot, branch=int(context.side))
    message.context_name = rename(context.name)
    message.values_def.CopyFrom(_values_def(context, rename))
    for inner in context.inner:
        if (nested := context_def(inner, export_scope)) is not None:
            message.nested_contexts.add(**{"while_ctxt" if isinstance(inner, Loop) else "cond_ctxt": nested})
    return message
