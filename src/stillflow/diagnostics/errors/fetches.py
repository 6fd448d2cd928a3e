"""Fetches that are None, or values, instead of tensors."""

import ast

from stillflow.base.facts import InvalidFetch
from stillflow.diagnostics import source
from stillflow.diagnostics.errors.failure import Failure
from stillflow.diagnostics.errors.gradients import none_among_gradients
from stillflow.diagnostics.graphs import line_of
from stillflow.graph.advice import Advice, guess


def _names_in(*nodes: ast.AST) -> list[ast.expr]:
    return [x for node in nodes for x in ast.walk(node) if isinstance(x, (ast.Name, ast.Attribute))]


def _how_it_was_set(value: object) -> Advice | None:
    """Looks for the name that holds `value` in the failing call, and for the statement that set it."""
    for frame, tree in source.user_frames():
        calls = [
            x
            for x in ast.walk(tree)
            if isinstance(x, ast.Call) and x.lineno <= frame.f_lineno <= (x.end_lineno or 0)
        ]
        arguments = _names_in(*(argument for call in calls for argument in call.args[:1]))
        held = {ast.unparse(x) for x in arguments if source.plain_value(x, frame) is value}
        for statement in (x for x in ast.walk(tree) if isinstance(x, ast.Assign)):
            for name in held.intersection(map(ast.unparse, _names_in(*statement.targets))):
                where = line_of(((frame.f_code, statement.lineno),))
                if source.called_name(statement.value) in ("run", "eval"):
                    return Advice(
                        f"`{name}` was overwritten at {where} with the result of an earlier run"
                        + (", which for an op is None." if value is None else "."),
                        f"keep results under other names: `_` for an op, `{name}_value` for a tensor.",
                    )
                if value is None and source.called_name(statement.value) in (
                    "merge_all",
                    "merge_all_summaries",
                ):
                    return Advice(
                        f"`{name}` is None because the graph had no summaries yet at {where}.",
                        "call merge_all() after the summaries are made.",
                    )
    return None


def not_a_tensor(failure: Failure) -> Advice | None:
    if not isinstance(failure.fact, InvalidFetch):
        return None
    position, value = next(
        (at, x)
        for at, x in enumerate(failure.fetches)
        if not isinstance(x, (str, bytes)) and not hasattr(x, "graph")
    )
    which = f"fetch {position} (counting from 0)" if len(failure.fetches) > 1 else "the fetch"
    if callable(value):
        return guess(f"{which} is a function that was never called.", "add the brackets.")
    if (advice := _how_it_was_set(value)) is not None:
        return advice
    if value is None:
        return none_among_gradients(failure.history.graph) or guess(
            f"{which} is None. That is what a function without `return` gives, and tf.gradients "
            "for a variable "
            "that the loss does not depend on, and merge_all() without summaries, and a run of an op."
        )
    return guess(f"{which} is already a value: its name may have been overwritten with the result of a run.")
