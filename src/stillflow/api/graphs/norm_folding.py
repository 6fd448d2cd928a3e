"""Moves a frozen graph's constant scales into the weights of the product before them."""

import collections
from collections.abc import Collection
from typing import Any

import numpy as np

from stillflow.api.graphs.freezing import constant_node
from stillflow.base import protos
from stillflow.base.tensor_proto import make_ndarray
from stillflow.graph.node_defs import parse_source

_PRODUCTS = ("Conv2D", "DepthwiseConv2dNative", "MatMul")
_DEFAULT_EPSILON = 1e-4


class _Folder:
    def __init__(self, graph_def: Any, kept: Collection[str]) -> None:
        self._graph_def, self._kept = graph_def, kept
        self._nodes = {node.name: node for node in graph_def.node}
        self.uses = collections.defaultdict(list)
        """For each node, which of its outputs each of its readers takes."""
        for node in graph_def.node:
            for name, index in map(parse_source, node.input):
                self.uses[name].append(index)

    def _source(self, text: str) -> Any:
        name = parse_source(text)[0]
        return protos.NodeDef() if name in self._kept else self._nodes[name]

    def constant(self, text: str) -> np.ndarray | None:
        node = self._source(text)
        return make_ndarray(node.attr["value"].tensor) if node.op == "Const" else None

    def add_constant(self, name: str, value: np.ndarray) -> str:
        while name in self._nodes:
            name += "_1"
        self._nodes[name] = self._graph_def.node.add()
        self._nodes[name].CopyFrom(constant_node(name, value))
        return name

    def scaled(self, text: str, scale: np.ndarray, layout: bytes) -> Any:
        """A copy of the product `text` with its channels scaled, if it has one reader and fixed weights."""
        product = self._source(text)
        if product.op not in _PRODUCTS or len(self.uses[product.name]) != 1 or _layout(product) != layout:
            return None
        weights = self.constant(product.input[1])
        if weights is None or ("transpose_b" in product.attr and product.attr["transpose_b"].b):
            return None
        channels = weights.shape[-2:] if product.op == "DepthwiseConv2dNative" else weights.shape[-1:]
        if scale.shape != (np.prod(channels),):
            return None
        folded = (weights * scale.reshape(channels)).astype(weights.dtype)
        copy = protos.NodeDef()
        copy.CopyFrom(product)
        copy.input[1] = self.add_constant(f"{product.name}/scaled_weights", folded)
        return copy

    def replace(self, name: str, node: Any) -> None:
        node.name = name
        self._nodes[name].CopyFrom(node)


def _layout(node: Any) -> bytes:
    return node.attr["data_format"].s if "data_format" in node.attr else b"NHWC"


def fold_scales(graph_def: Any, kept: Collection[str]) -> None:
    """A product and the Mul after it become one node, with the Mul's name."""
    folder = _Folder(graph_def, kept)
    for node in [node for node in graph_def.node if node.op == "Mul" and len(node.input) == 2]:
        for source, factor in (tuple(node.input), tuple(reversed(node.input))):
            scale = folder.constant(factor)
            if scale is not None and (product := folder.scaled(source, scale, b"NHWC")) is not None:
                folder.replace(node.name, product)
                break


def fold_fused_norms(graph_def: Any, kept: Collection[str]) -> None:
    """An inference FusedBatchNorm becomes a BiasAdd. As in 1.15, the op's later versions stay."""
    folder = _Folder(graph_def, kept)
    for node in [node for node in graph_def.node if node.op == "FusedBatchNorm" and len(node.input) == 5]:
        is_training = "is_training" not in node.attr or node.attr["is_training"].b
        values = [value for value in map(folder.constant, node.input[1:]) if value is not None]
        if is_training or len(values) != 4 or any(index > 0 for index in folder.uses[node.name]):
            continue
        gamma, beta, mean, variance = values
        epsilon = node.attr["epsilon"].f if "epsilon" in node.attr else _DEFAULT_EPSILON
        scale = gamma / np.sqrt(variance + epsilon)
        if (product := folder.scaled(node.input[0], scale, _layout(node))) is None:
            continue
        folder.replace(product.name, product)
        bias = folder.add_constant(f"{node.name}/bias", beta - mean * scale)
        attrs = {"T": node.attr["T"], "data_format": protos.AttrValue(s=_layout(node))}
        folder.replace(node.name, protos.NodeDef(op="BiasAdd", input=[product.name, bias], attr=attrs))
