"""Operands of different types, which TensorFlow never promotes."""

from stillflow.base import dtypes
from stillflow.base.facts import TypeMismatch
from stillflow.base.wording import listing
from stillflow.diagnostics.graphs import located, variable_behind
from stillflow.graph.advice import Advice, BadNode
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import upstream


def _type_source(tensor: Tensor) -> Operation:
    """The nearest op above `tensor` that decides its type instead of passing it on."""
    dtype = tensor.dtype.base_dtype

    def passes_on(op: Operation) -> bool:
        return op.type == "ReadVariableOp" or any(x.dtype.base_dtype is dtype for x in op.inputs)

    made = (op for op in upstream([tensor.op], goes_past=passes_on) if not passes_on(op))
    same = (op for op in made if any(x.dtype.base_dtype in (dtype, dtypes.resource) for x in op.outputs))
    return next(same, tensor.op)


def _described(tensor: Tensor) -> str:
    op, source = variable_behind(tensor) or tensor.op, _type_source(tensor)
    dtype = tensor.dtype.base_dtype
    inherited = "" if source is op else f", as it comes from {located(source)}"
    return f"{op.name if inherited else located(op)} is {dtype.name}{inherited}"


def mixed_types(node: BadNode) -> Advice | None:
    if not node.inputs or not isinstance(node.fact, TypeMismatch):
        return None
    by_type = {x.dtype.base_dtype: x for x in reversed(node.inputs) if x.dtype is not dtypes.resource}
    cause = (
        listing(map(_described, sorted(by_type.values(), key=node.inputs.index)))
        + ". Types are never converted for you."
    )
    if dtypes.float64 in by_type:
        return Advice(
            f"{cause} NumPy makes float64 unless it is told otherwise.",
            "give the array .astype(np.float32), or convert the tensor with tf.cast(x, tf.float32).",
        )
    widest = max(by_type, key=lambda dtype: (dtype.is_floating, dtype.size)).name
    wanted = node.fact.required or (widest if len(by_type) > 1 else "float32")
    return Advice(cause, "" if wanted == "string" else f"convert with tf.cast(x, tf.{wanted}).")
