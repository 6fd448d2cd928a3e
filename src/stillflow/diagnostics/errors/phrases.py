"""1.15's run-time words for shapes that do not fit, which programs match and people search for.

Our kernels share their shape rules with graph construction, where 1.15 uses other words.
"""

from typing import NamedTuple

from stillflow.base.facts import UnequalRanks, UnequalSizes, WrongCount
from stillflow.base.shapes import show
from stillflow.diagnostics.errors.failure import Failure
from stillflow.diagnostics.graphs import broadcasts

_BROADCAST = "Incompatible shapes: {} vs. {}"
_TWO_SHAPES = {
    "MatMul": "Matrix size-incompatible: In[0]: {}, In[1]: {}",
    "BatchMatMulV2": "In[0] mismatch In[1] shape: {} {}",
    "BiasAdd": "Must provide as many biases as the last dimension of the input tensor: {1} vs. {0}",
    "SoftmaxCrossEntropyWithLogits": "logits and labels must be broadcastable: logits_size={} labels_size={}",
    "SparseSoftmaxCrossEntropyWithLogits": (
        "logits and labels must have the same first dimension, got logits shape {} and labels shape {}"
    ),
}
_HEADINGS = {
    "ConcatV2": "ConcatOp : Dimensions of inputs should match",
    "Pack": "Shapes of all inputs must match",
}


class Phrase(NamedTuple):
    words: str
    is_heading: bool = False
    """Whether it names no sizes, and so goes before our own message instead of replacing it."""


def _reshape(fact: WrongCount) -> Phrase:
    needs = "requires a multiple of" if fact.takes_multiple else "has"
    given = f"Input to reshape is a tensor with {fact.count} values"
    return Phrase(f"{given}, but the requested shape {needs} {fact.needed}")


def at_run_time(failure: Failure) -> Phrase | None:
    fact, op = failure.fact, failure.op
    if not failure.inputs:
        return None
    if isinstance(fact, WrongCount) and op.type == "Reshape":
        return _reshape(fact)
    if not isinstance(fact, (UnequalSizes, UnequalRanks)):
        return None
    if op.type in _HEADINGS:
        return Phrase(_HEADINGS[op.type], is_heading=True)
    template = _BROADCAST if broadcasts(op) else _TWO_SHAPES.get(op.type)
    if template is None or len(failure.inputs) != 2:
        return None
    return Phrase(template.format(*(show(value.shape) for value in failure.inputs)))
