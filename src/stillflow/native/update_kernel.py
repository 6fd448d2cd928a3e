"""Generates the function that applies a recipe to one run of elements."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from stillflow.native.layout import Recipe, Tree, UpdateField
from stillflow.native.writing import I64, Code, Int, Vectors

_FLAG = ir.IntType(8)


def _parts(tree: Tree) -> Iterator[Tree]:
    """Each comes after its operands."""
    for operand in tree[1:]:
        if isinstance(operand, tuple):
            yield from _parts(operand)
    yield tree


def _computed(code: Code, v: Vectors, tree: Tree, values: dict[Tree, Any]) -> Any:
    if tree[0] == "number":
        return v.constant(tree[1])
    operands = [values[operand] for operand in tree[1:]]
    is_instruction = tree[0] in ("fadd", "fsub", "fmul", "fdiv")
    return getattr(code, tree[0])(*operands) if is_instruction else v.intrinsic(code, tree[0], *operands)


def update_task(recipe: Recipe, module: Any, v: Vectors) -> Any:
    """Takes the description, the inputs, whether to do anything, an unused result and the task's number."""
    code = Code(module, "task", [I64, *[v.element] * len(recipe.is_array), _FLAG, v.element, Int])
    plan, *inputs, wanted, _, task = code.arguments
    with code.if_then(code.icmp_unsigned("==", wanted[0], _FLAG(0))):
        code.ret_void()
    start = task * plan[UpdateField.ELEMENTS_PER_TASK]
    count = (plan[UpdateField.ELEMENTS] - start).at_most(plan[UpdateField.ELEMENTS_PER_TASK])
    parts = [part for result in recipe.results for part in _parts(result) if part[0] != "input"]
    values: dict[Tree, Any] = {}

    def compute_what_is_ready() -> None:
        for part in parts:
            if part not in values and all(x in values for x in part[1:] if isinstance(x, tuple)):
                values[part] = _computed(code, v, part, values)

    for position, source in enumerate(inputs):
        if not recipe.is_array[position]:
            values["input", position] = v.splat(code, source[0])
    compute_what_is_ready()
    with code.counting(count, v.lanes) as at:
        mask = v.first(code, count - at)
        for position, source in enumerate(inputs):
            if recipe.is_array[position]:
                values["input", position] = v.load(code, source + (start + at), mask)
        compute_what_is_ready()
        for target, result in zip(inputs, recipe.results):
            v.store(code, values[result], target + (start + at), mask)
    code.ret_void()
    return code.function
