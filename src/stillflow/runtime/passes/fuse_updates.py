"""Makes an optimizer's update of several variables one pass over memory, in place."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from stillflow.graph.kernel import Array
from stillflow.graph.registry import Trait
from stillflow.native import updates
from stillflow.native.layout import Recipe
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.nodes import KernelNode, every_node
from stillflow.runtime.passes.context import Context


class _SymbolicVariable:
    def __init__(self, value: updates.Term) -> None:
        self.value = value

    def assign(self, value: updates.Term) -> None:
        self.value = value


def _recipe(node: KernelNode, is_array: tuple[bool, ...]) -> Recipe:
    """Runs the op's own kernel on symbols. Its variables are its first inputs."""
    terms = [updates.Term(("input", position)) for position in range(len(node.inputs))]
    variables = [_SymbolicVariable(terms[position]) for position in node.variables]
    assert node.rule.kernel is not None
    node.rule.kernel(
        SimpleNamespace(xp=updates.Term, op=node.op, attrs=node.attrs), *variables, *terms[len(variables) :]
    )
    return Recipe(is_array, tuple(variable.value.tree for variable in variables))


def _update(recipe: Recipe, k: Any, *inputs: Array) -> Sequence[Array]:
    return updates.updated(recipe, inputs, k.may_write)


def fuse_updates(code: Code, context: Context) -> None:
    slots = code.slots
    for node in every_node(code.nodes):
        if not isinstance(node, KernelNode) or not node.has(Trait.UPDATES_ELEMENTWISE):
            continue
        shapes = [slots.shapes[slot] for slot in node.inputs]
        if None not in shapes and updates.pays(shapes, [slots.dtypes[slot].numpy for slot in node.inputs]):
            node.kernel = functools.partial(_update, _recipe(node, tuple(map(bool, shapes))))
            node.kind, node.rule = f"Fused{node.kind}", replace(node.rule, traits=Trait.IN_PLACE)
