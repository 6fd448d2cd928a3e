"""Makes the inputs' share of a loop's `concat([inputs.read(step), state]) @ weight` for all steps at once."""

from typing import Any

from stillflow.graph.kernel import Array, Kernel, Portable
from stillflow.graph.registry import Effect
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.matching import Pattern
from stillflow.runtime.ir.nodes import KernelNode, Node
from stillflow.runtime.passes.context import Context
from stillflow.runtime.passes.loop_editor import LoopEditor, edit_loops

# In elements. The shares of all the steps are held together.
_MOST_PROJECTED = 1 << 24
_READ = Pattern("read", "TensorArrayReadV3", "array", "step")
_WITHOUT_STATE = Pattern("product", "MatMul", _READ)
_WITH_STATE = Pattern("product", "MatMul", Pattern("concat", "ConcatV2", _READ))


def _every_input(k: Kernel, array: Portable) -> Array:
    rows = array.traced_rows()
    return rows.reshape(-1, rows.shape[-1])


def _share(k: Kernel, shares: Array, step: Array, of_state: Array = None) -> Array:
    share = k.lax.dynamic_index_in_dim(shares, step, 0, keepdims=False, allow_negative_indices=False)
    return share if of_state is None else of_state + share


def _project(
    editor: LoopEditor, found: dict[str, Any], states: list[int], inputs_shape: tuple[int, ...]
) -> None:
    product: KernelNode = found["product"]
    if (weight_shape := editor.weight_shape(product)) is None or len(inputs_shape) != 3 or 0 in inputs_shape:
        return
    (steps, batch, width), (depth, columns) = inputs_shape, weight_shape
    if steps > (editor.loop.trips.most or 0) or steps * batch * columns > _MOST_PROJECTED:
        return
    before, flat, stacked = editor.before, (steps * batch, width), (steps, batch, columns)
    inputs = editor.compute(
        before, "Elements", _every_input, product, [found["array"]], flat, Effect.MUTATES_HANDLES
    )
    shares = editor.multiply(before, product, inputs, editor.weight_part(product, rows=slice(width)))
    shares = editor.compute(before, "Reshape", lambda k, x: x.reshape(stacked), product, [shares], stacked)

    inside: list[Node] = []
    operands = [shares, found["step"]]
    if states:
        state = editor.compute(
            inside,
            "Concat",
            lambda k, *parts: k.xp.concatenate(parts, 1),
            product,
            states,
            (batch, depth - width),
        )
        operands.append(
            editor.multiply(inside, product, state, editor.weight_part(product, rows=slice(width, None)))
        )
    editor.compute(inside, "AddShare", _share, product, operands, (batch, columns))
    inside[-1].outputs = product.outputs
    editor.replace(product, inside)


def project_inputs(code: Code, context: Context) -> None:
    for editor in edit_loops(code):
        if not editor.loop.trips.is_exact:
            continue
        for found in editor.matches(_WITHOUT_STATE) + editor.matches(_WITH_STATE):
            states = []
            if "concat" in found:
                _, *states, axis = found["concat"].inputs
                if editor.constant(axis) not in (1, -1):
                    continue
            if inputs_shape := context.observed.read_only.get((editor.loop, found["array"])):
                _project(editor, found, states, inputs_shape)
