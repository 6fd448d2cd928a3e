"""1.15's run-time words for shapes that do not fit, which programs match and people search for.

Our kernels share their shape rules with graph construction, where 1.15 uses other words.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.base.shapes import show
from stillflow.diagnostics.errors.failure import Failure
from stillflow.graph.registry import RULES
from stillflow.graph.shape_query import broadcast_inputs


def _reshape(value: Any, sizes: Any) -> str:
    wanted = math.prod(size for size in sizes.ravel().tolist() if size != -1)
    needs = "requires a multiple of" if -1 in sizes else "has"
    return f"Input to reshape is a tensor with {value.size} values, but the requested shape {needs} {wanted}"


def _two_shapes(template: str) -> Callable[..., str]:
    return lambda first, second: template.format(show(first.shape), show(second.shape))


_BROADCAST = _two_shapes("Incompatible shapes: {} vs. {}")
_PHRASES: dict[str, Callable[..., str]] = {
    "Reshape": _reshape,
    "MatMul": _two_shapes("Matrix size-incompatible: In[0]: {}, In[1]: {}"),
    "BatchMatMulV2": _two_shapes("In[0] mismatch In[1] shape: {} {}"),
    "BiasAdd": _two_shapes(
        "Must provide as many biases as the last dimension of the input tensor: {1} vs. {0}"
    ),
    "SoftmaxCrossEntropyWithLogits": _two_shapes(
        "logits and labels must be broadcastable: logits_size={} labels_size={}"
    ),
    "SparseSoftmaxCrossEntropyWithLogits": _two_shapes(
        "logits and labels must have the same first dimension, got logits shape {} and labels shape {}"
    ),
    "ConcatV2": lambda *_: "ConcatOp : Dimensions of inputs should match",
    "Pack": lambda *_: "Shapes of all inputs must match",
}
_SIZES_DIFFER = ("Dimensions must be equal", "Dimension ", "Cannot reshape", "Shapes ", "Incompatible")


def _phrase(op_type: str, inputs: Sequence[Any]) -> str | None:
    is_broadcast = op_type in RULES and RULES[op_type].shape is broadcast_inputs
    phrase = _PHRASES.get(op_type, _BROADCAST if is_broadcast else None)
    return phrase and phrase(*inputs)  # type: ignore[return-value]


def reword(failure: Failure) -> None:
    """Gives no advice itself. The rules that follow it see the new words."""
    error = failure.error
    if failure.inputs and error.message.startswith(_SIZES_DIFFER):
        phrase = _phrase(failure.op.type, failure.inputs)
        if phrase and not error.message.startswith(phrase):
            is_whole = failure.op.type not in ("ConcatV2", "Pack")
            error.message = phrase if is_whole else f"{phrase}: {error.message}"
