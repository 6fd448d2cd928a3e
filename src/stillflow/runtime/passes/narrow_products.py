"""In a loop, leaves out the columns of `split(x @ weight)` that nothing reads.

A recurrent cell's gradient makes those of the inputs beside those of the state, and seldom needs them.
"""

from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.matching import Pattern
from stillflow.runtime.ir.nodes import KernelNode
from stillflow.runtime.passes.context import Context
from stillflow.runtime.passes.loop_editor import LoopEditor, edit_loops

_SPLIT_PRODUCT = Pattern("split", "SplitV", Pattern("product", "MatMul"), "sizes", "axis")


def _narrow(editor: LoopEditor, split: KernelNode, product: KernelNode, sizes: int, axis: int) -> None:
    read = [at for at, slot in enumerate(split.outputs) if editor.def_use.is_used(slot)]
    widths = editor.constant(sizes)
    if len(read) != 1 or widths is None or min(widths) < 0 or editor.constant(axis) not in (1, -1):
        return
    is_only_split = editor.def_use.is_used_once(product.outputs[0]) and product in editor.loop.body
    if not is_only_split or editor.weight_shape(product) is None:
        return
    start = sum(widths[: read[0]])
    weight = editor.weight_part(product, columns=slice(start, start + widths[read[0]]))
    with editor.replacing(product) as (_, inside):
        inside.multiply(product.inputs[0], weight, split.outputs[read[0]])
    editor.loop.body.remove(split)


def narrow_products(code: Code, context: Context) -> None:
    for editor in edit_loops(code):
        for found in editor.matches(_SPLIT_PRODUCT):
            _narrow(editor, **found)
