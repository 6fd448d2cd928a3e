"""Lays a loop's weight out for the product kernel once, before the loop."""

from dataclasses import replace
from typing import Any

from stillflow.graph.kernel import Array
from stillflow.native import packed
from stillflow.native.contraction import FEWEST_ROWS
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.matching import Pattern
from stillflow.runtime.ir.nodes import KernelNode
from stillflow.runtime.passes.context import Context
from stillflow.runtime.passes.loop_editor import LoopEditor, edit_loops

_PRODUCT = Pattern("product", "MatMul")


def _packed_product(k: Any, x: Array, panels: Array) -> Array:
    return packed.product(x, panels, k.attrs["columns"], k.take_epilogue())


def _pack(editor: LoopEditor, product: KernelNode) -> None:
    x, slots = product.inputs[0], editor.slots
    shape, dtype = editor.weight_shape(product), slots.dtypes[x].numpy
    if shape is None or not packed.pays(shape, dtype) or slots.shapes[x][0] < FEWEST_ROWS:
        return
    with editor.replacing(product) as (before, inside):
        weight, panels = editor.weight_part(product), before.slot(*packed.panels_shape(shape, dtype))
        before.compute("PackWeight", lambda k, value: packed.panels(k.xp, value), [weight], panels)
        rule = replace(product.rule, kernel=_packed_product)
        inside.add("PackedMatMul", rule, [x, panels], product.outputs[0], columns=shape[1])


def pack_weights(code: Code, context: Context) -> None:
    for editor in edit_loops(code):
        for found in editor.matches(_PRODUCT):
            _pack(editor, **found)
