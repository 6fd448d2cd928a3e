"""Moves the bias, batch norm, residual sum and rectifier after a product into the product's own kernel.

The call is traced again with each op that joins it, and JAX drops the calls that nothing reads.
"""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

import jax.numpy as jnp

from stillflow.graph.kernel import Array
from stillflow.native.contraction import Finish, Product
from stillflow.runtime.execution.boundary import Boundary
from stillflow.runtime.ir.nodes import SHAPE_READERS, KernelNode, LoopNode, every_node

Step = Callable[[dict[str, Any], Finish, Array, list[Array]], Finish | None]
"""From an op's attributes, what is done so far, the value so far and the op's other inputs."""


def _is_per_column(x: Array, other: Array) -> bool:
    return 0 < other.ndim <= x.ndim and other.size == other.shape[-1] == x.shape[-1]


def _affine(finish: Finish, scale: Array = None, shift: Array = None) -> Finish | None:
    if finish.addend is not None or not finish.is_linear:
        return None
    if scale is not None:
        finish = finish._replace(
            scale=scale if finish.scale is None else finish.scale * scale,
            shift=None if finish.shift is None else finish.shift * scale,
        )
    return (
        finish
        if shift is None
        else finish._replace(shift=shift if finish.shift is None else finish.shift + shift)
    )


def _add(attrs: dict[str, Any], finish: Finish, x: Array, others: list[Array]) -> Finish | None:
    if len(others) != 1 or attrs.get("data_format", "").startswith("NC"):
        return None
    if _is_per_column(x, other := others[0]):
        return _affine(finish, shift=other.reshape(-1))
    is_free = finish.addend is None and finish.is_linear
    return finish._replace(addend=other) if is_free and other.shape == x.shape else None


def _multiply(attrs: dict[str, Any], finish: Finish, x: Array, others: list[Array]) -> Finish | None:
    return _affine(finish, scale=others[0].reshape(-1)) if _is_per_column(x, others[0]) else None


def _normalize(attrs: dict[str, Any], finish: Finish, x: Array, others: list[Array]) -> Finish | None:
    if attrs["is_training"] or attrs["data_format"] != "NHWC":
        return None
    scale, offset, mean, variance = others
    scale = scale / jnp.sqrt(variance + attrs["epsilon"])
    return _affine(finish, scale, offset - mean * scale)


def _rectify(**limits: bool) -> Step:
    return lambda attrs, finish, x, others: finish._replace(**limits) if finish.is_linear else None  # type: ignore[arg-type]


def _gate(attrs: dict[str, Any], finish: Finish, x: Array, others: list[Array]) -> Finish | None:
    return finish._replace(gate=others[0]) if finish.gate is None else None


_EITHER_WAY: dict[str, Step] = {"Add": _add, "AddV2": _add, "AddN": _add, "Mul": _multiply}
_ON_FIRST_INPUT: dict[str, Step] = {
    **_EITHER_WAY,
    **dict.fromkeys(["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"], _normalize),
    "BiasAdd": _add,
    "Relu": _rectify(floor=True),
    "Relu6": _rectify(floor=True, ceiling=True),
    "ReluGrad": _gate,
}


def read_once(boundary: Boundary) -> set[int]:
    reads = Counter(boundary.outputs)
    for node in every_node(boundary.nodes):
        reads.update(node.inputs * (node.op.type not in SHAPE_READERS))
        if isinstance(node, LoopNode):
            reads.update([*node.results, *(entry.following for entry in node.carried)])
    return {slot for slot, count in reads.items() if count == 1}


class Finishing:
    """For one straight run of nodes: a product must not move into a loop or a branch."""

    def __init__(self, read_once: Collection[int]) -> None:
        self._read_once = read_once
        self._open: dict[int, Product] = {}

    def offer(self, slot: int, product: Product) -> None:
        if slot in self._read_once:
            self._open[slot] = product

    def joined(self, node: KernelNode, values: list[Array]) -> Product | None:
        """A product that gives the node's first output, if one of its inputs can be made to."""
        for position, slot in reversed(list(enumerate(node.inputs))):
            step = (_EITHER_WAY if position else _ON_FIRST_INPUT).get(node.op.type)
            if step is not None and (product := self._open.pop(slot, None)) is not None:
                others = values[:position] + values[position + 1 :]
                if (finish := step(node.attrs, product.finish, values[position], others)) is not None:
                    return product._replace(finish=finish)
        return None
