"""Finds a graph's layers: a product with weights, and the bias, shortcut and activation after it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from stillflow.graph.graph import Graph
from stillflow.graph.inference import REF_VARIABLE_TYPES
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

PRODUCTS = ("Conv2D", "DepthwiseConv2dNative", "MatMul")
SUMS = ("Add", "AddV2")
RECTIFIERS = ("Relu", "Relu6")
ACTIVATIONS = (*RECTIFIERS, "Identity")
FOLDED_BIAS = "add_fold"


@dataclass(frozen=True)
class Layer:
    product: Operation
    output: Tensor
    """After its activation, if it has one."""
    before_shortcut: Tensor | None = None
    """Where a shortcut is added before the activation: the layer's own share of that sum."""
    joined: Operation | None = None
    """The sum that the activation's result goes into."""


def scope_of(name: str) -> str:
    """With its closing slash, unless it is the root."""
    return name[: name.rfind("/") + 1]


def _is_variable(op: Operation) -> bool:
    if op.type in ("Identity", "ConcatV2"):
        return _is_variable(op.inputs[0].op)
    return op.type in REF_VARIABLE_TYPES


def _is_weights(op: Operation) -> bool:
    if op.type == "ReadVariableOp":
        return op.inputs[0].op.type == "VarHandleOp"
    return op.type == "Mul" or (op.type == "Identity" and _is_variable(op))


def product_behind(x: Tensor) -> Operation | None:
    """A dilated convolution ends by putting its batch back into space."""
    op = x.op.inputs[0].op if x.op.type == "BatchToSpaceND" else x.op
    return op if op.type in PRODUCTS and op.context is None else None


def _bare(x: Tensor) -> Layer | None:
    product = product_behind(x)
    return Layer(product, x) if product is not None and _is_weights(product.inputs[1].op) else None


def _first(found: Iterable[Layer | None]) -> Layer | None:
    return next(filter(None, found), None)


def _is_folded_for_training(x: Tensor) -> bool:
    """There the product is scaled to the batch's statistics before its bias is added."""
    return x.op.type == "Add" and FOLDED_BIAS in x.op.name and x.op.inputs[0].op.type == "Mul"


def _biased(x: Tensor) -> Layer | None:
    if x.op.type not in (*SUMS, "BiasAdd"):
        return None
    terms = x.op.inputs[0].op.inputs if _is_folded_for_training(x) else x.op.inputs
    layer = _first(map(_bare, terms))
    return layer and replace(layer, output=x)


def _activated(x: Tensor) -> Layer | None:
    if x.op.type not in ACTIVATIONS:
        return None
    (source,) = x.op.inputs
    if source.op.type == "Identity" and _is_folded_for_training(source.op.inputs[0]):
        (source,) = source.op.inputs  # how a batch norm waits for its updates
    if source.op.type in SUMS and (layer := _first(map(_biased, source.op.inputs))):
        return Layer(layer.product, x, before_shortcut=layer.output)
    layer = _biased(source) or _bare(source)
    return layer and replace(layer, output=x)


def _joined(x: Tensor) -> Layer | None:
    layer = _first(map(_activated, reversed(x.op.inputs))) if x.op.type in SUMS else None
    return layer and replace(layer, joined=x.op)


def _separable(x: Tensor) -> Layer | None:
    layer = _bare(x.op.inputs[0]) if x.op.type in PRODUCTS else None
    return layer and replace(layer, output=layer.product.outputs[0])


def find_layers(graph: Graph) -> Iterator[Layer]:
    """Each product once, in its longest form. The order is 1.15's, since it numbers the variables' names."""
    ends = [op.outputs[0] for op in graph.get_operations() if op.outputs]
    seen = set()
    forms: tuple[Callable[[Tensor], Layer | None], ...] = _joined, _activated, _biased, _separable
    for form in forms:
        for layer in filter(None, map(form, ends)):
            if layer.product not in seen:
                seen.add(layer.product)
                yield layer
