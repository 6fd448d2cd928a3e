"""Adds fake quantization to a whole graph, in the places and under the names that 1.15 chooses."""

import dataclasses

from stillflow.frameworks.quantize.folding import fold_batch_norms
from stillflow.frameworks.quantize.layers import ACTIVATIONS, RECTIFIERS, SUMS, Layer, find_layers, scope_of
from stillflow.frameworks.quantize.ranges import Quantizer, is_quantized
from stillflow.graph.graph import Graph, get_default_graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

# These give only values that were in their input.
_KEEP_VALUES = ("Identity", "Reshape", "MaxPool", "Max", "BatchToSpaceND", "SpaceToBatchND")


def _has_quantized_values(x: Tensor) -> bool:
    while x.op.type in _KEEP_VALUES:
        x = x.op.inputs[0]
    return is_quantized(x)


def _quantize_layer(layer: Layer, weights: Tensor, of_weights: Quantizer, of_values: Quantizer) -> None:
    scope = scope_of(layer.product.name)
    of_weights.insert(f"{scope}weights_quant", weights)
    if layer.before_shortcut is None:
        of_values.insert(f"{scope}act_quant", layer.output, is_rectified=True)
    else:
        of_values.insert(f"{scope_of(scope[:-1])}act_quant", layer.output, is_rectified=True)
        of_values.insert(f"{scope}conv_quant", layer.before_shortcut)


def _quantize_join(op: Operation, of_values: Quantizer) -> None:
    if not any(reader.type in RECTIFIERS for reader in op.outputs[0].readers):
        of_values.insert(f"{scope_of(op.name)}post_activation_bypass_quant", op.outputs[0])


def _is_left_to_a_rectifier(op: Operation) -> bool:
    readers = op.outputs[0].readers
    return bool(readers) and all(reader.type in RECTIFIERS for reader in readers)


def _quantize(graph: Graph, of_weights: Quantizer, of_values: Quantizer, scope: str) -> None:
    arithmetic = [op for op in graph.get_operations() if op.type in (*SUMS, "Mul") and op.context is None]
    layers = [(layer, layer.product.inputs[1]) for layer in find_layers(graph)]
    activations = [layer.output.op for layer, _ in layers if layer.output.op.type in ACTIVATIONS]
    inner_sums = {op.inputs[0].op for op in activations}
    for layer, weights in layers:
        if layer.product.name.startswith(scope):
            _quantize_layer(layer, weights, of_weights, of_values)
        if layer.joined is not None and layer.joined.name.startswith(scope):
            _quantize_join(layer.joined, of_values)
    for op in arithmetic:
        if op in inner_sums or not op.name.startswith(scope) or _is_left_to_a_rectifier(op):
            continue
        if any(map(_has_quantized_values, op.inputs)):
            of_values.insert(f"{op.name}/activation_{op.type}_quant", op.outputs[0])


def _rewrite(
    graph: Graph | None, of_values: Quantizer, weight_bits: int, freeze_delay: int | None, scope: str | None
) -> None:
    graph = graph or get_default_graph()
    prefixes = "Apply", "ResourceApply", "SparseApply", "ResourceSparseApply"
    if steps := {op.type for op in graph.get_operations() if op.type.startswith(prefixes)}:
        raise ValueError(
            f"Training op found in graph ({', '.join(sorted(steps))}). Its gradients would pass the "
            "quantizers by: rewrite the graph before calling the optimizer."
        )
    of_weights = dataclasses.replace(of_values, bits=weight_bits, is_for_weights=True)
    with graph.as_default(), graph.name_scope(None), graph.control_dependencies(None):
        fold_batch_norms(graph, freeze_delay)
        _quantize(graph, of_weights, of_values, f"{scope.removesuffix('/')}/" if scope else "")


def experimental_create_training_graph(
    input_graph: Graph | None = None,
    weight_bits: int = 8,
    activation_bits: int = 8,
    symmetric: bool = False,
    quant_delay: int | None = 0,
    freeze_bn_delay: int | None = None,
    scope: str | None = None,
) -> None:
    of_values = Quantizer(activation_bits, True, symmetric, quant_delay)
    _rewrite(input_graph, of_values, weight_bits, freeze_bn_delay, scope)


def experimental_create_eval_graph(
    input_graph: Graph | None = None,
    weight_bits: int = 8,
    activation_bits: int = 8,
    symmetric: bool = False,
    quant_delay: int | None = None,
    scope: str | None = None,
) -> None:
    _rewrite(input_graph, Quantizer(activation_bits, False, symmetric, quant_delay), weight_bits, None, scope)


def create_training_graph(input_graph: Graph | None = None, quant_delay: int | None = 0) -> None:
    experimental_create_training_graph(input_graph, quant_delay=quant_delay)


def create_eval_graph(input_graph: Graph | None = None) -> None:
    experimental_create_eval_graph(input_graph)
