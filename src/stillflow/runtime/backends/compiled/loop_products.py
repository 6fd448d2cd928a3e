"""Shrinks the products that a loop makes with a weight from outside it, as a recurrent cell does.

The inputs' share of the product is made for all steps at once, the gradient leaves out columns that
nothing reads, and the weight is packed for the kernel before the loop.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from stillflow.base import shapes
from stillflow.graph.kernel import Array, Kernel, Portable, is_concrete
from stillflow.native import packed
from stillflow.runtime.backends.compiled.trace import TracedKernel
from stillflow.runtime.ir.nodes import KernelNode, LoopNode, Node

if TYPE_CHECKING:
    from stillflow.runtime.backends.compiled.tracer import Tracer

_MOST_PROJECTED = 1 << 24
_FEWEST_PACKED_ROWS = 4
_UNFLIPPED = {"transpose_a": False, "transpose_b": False}


def _with_kernel(node: KernelNode, kernel: Callable[..., Any], inputs: list[int], **changes: Any) -> Node:
    rule = replace(node.rule, shape=None)
    return replace(node, kernel=kernel, inputs=inputs, rule=rule, attrs=_UNFLIPPED, **changes)


class _Products:
    def __init__(self, tracer: "Tracer", loop: LoopNode, trips: int | None) -> None:
        self._tracer = tracer
        self._env = tracer.env
        self._outside = set(loop.inputs)
        self._trips = trips
        self.nodes = [node for node in loop.body if isinstance(node, KernelNode) and not node.guard]
        self._makers = {slot: node for node in self.nodes for slot in node.outputs}
        self._uses = Counter(slot for node in loop.head + loop.body for slot in node.uses())
        self._uses.update(entry.following for entry in loop.carried)

    def _maker(self, slot: int, op_type: str) -> KernelNode | None:
        node = self._makers.get(slot)
        return node if node is not None and node.op.type == op_type else None

    def _known(self, slot: int) -> Any:
        is_known = slot in self._outside and is_concrete(self._env[slot])
        return self._env[slot].tolist() if is_known else None

    def _weight(self, product: KernelNode) -> Array:
        """The right factor as it is multiplied, if it is the same in every iteration."""
        slot = product.inputs[1]
        if (
            product.attrs["transpose_a"]
            or slot not in self._outside
            or shapes.rank_of(self._shape(slot)) != 2
        ):
            return None
        return self._env[slot].T if product.attrs["transpose_b"] else self._env[slot]

    def _shape(self, slot: int) -> Any:
        return getattr(self._env[slot], "shape", None)

    def _plain(self, product: KernelNode, x: Array, weight: Array) -> Array:
        """Always traced: on the host the op's own attributes would flip `weight` a second time."""
        return product.kernel(TracedKernel(self._tracer.trace, product.op, _UNFLIPPED), x, weight)

    def _times(self, product: KernelNode, weight: Array) -> Callable[[Kernel, Array], Array]:
        """A kernel that multiplies by `weight`."""
        is_packed = self._tracer.trace.platform == "cpu" and packed.pays(weight)
        panels = packed.Packed(weight) if is_packed else None

        def kernel(k: Kernel, x: Array) -> Array:
            if x.shape[1:] != weight.shape[:1]:
                raise ValueError(f"a matrix of shape {x.shape} cannot multiply one of {weight.shape}")
            return (
                panels.product(x)
                if panels and len(x) >= _FEWEST_PACKED_ROWS
                else self._plain(product, x, weight)
            )

        return kernel

    def prepared(self, product: KernelNode) -> dict[Node, Node | None]:
        """For any other `x @ weight`."""
        if product.op.type != "MatMul" or self._tracer.trace.platform != "cpu":
            return {}
        if (weight := self._weight(product)) is None or not packed.pays(weight):
            return {}
        return {product: _with_kernel(product, self._times(product, weight), product.inputs[:1])}

    def projected(self, product: KernelNode) -> dict[Node, Node | None]:
        """For `concat([inputs.read(step), state]) @ weight`, with or without a state."""
        if product.op.type != "MatMul" or not self._trips:
            return {}
        parts = product.inputs[:1]
        if (concat := self._maker(parts[0], "ConcatV2")) and self._known(concat.inputs[-1]) in (1, -1):
            parts = concat.inputs[:-1]
        read = self._maker(parts[0], "TensorArrayReadV3")
        if read is None or read.inputs[0] not in self._outside:
            return {}
        array = self._env[read.inputs[0]]
        rows = array.traced_rows() if isinstance(array, Portable) else None
        if rows is None or rows.ndim != 3 or not rows.size or (weight := self._weight(product)) is None:
            return {}
        steps, batch, width = rows.shape
        depth, columns = weight.shape
        if steps > self._trips or width > depth or steps * batch * columns > _MOST_PROJECTED:
            return {}
        every_step = self._plain(product, rows.reshape(-1, width), weight[:width])
        every_step, of_state = every_step.reshape(steps, batch, columns), self._times(product, weight[width:])

        def kernel(k: Kernel, whole: Array, step: Array, *states: Array) -> Array:
            if whole.shape != (batch, depth):
                raise ValueError(f"a matrix of shape {whole.shape} cannot multiply one of {weight.shape}")
            if array.traced_rows() is not rows:  # the loop writes to its own inputs
                return self._plain(product, whole, weight)
            share = jax.lax.dynamic_index_in_dim(every_step, step, 0, False, allow_negative_indices=False)
            return of_state(k, jnp.concatenate(states, 1)) + share if states else share

        return {product: _with_kernel(product, kernel, [product.inputs[0], read.inputs[1], *parts[1:]])}

    def narrowed(self, split: KernelNode) -> dict[Node, Node | None]:
        """For `split(x @ weight)` of which one piece is read, such as the gradient of the state."""
        if split.op.type != "SplitV" or self._uses[split.inputs[0]] != 1:
            return {}
        product, sizes = self._maker(split.inputs[0], "MatMul"), self._known(split.inputs[1])
        read = [at for at, slot in enumerate(split.outputs) if self._uses[slot]]
        if product is None or sizes is None or len(read) != 1 or self._known(split.inputs[2]) not in (1, -1):
            return {}
        if (weight := self._weight(product)) is None or min(sizes) < 0 or sum(sizes) != weight.shape[1]:
            return {}
        start = sum(sizes[: read[0]])
        kernel = self._times(product, weight[:, start : start + sizes[read[0]]])
        outputs = [split.outputs[read[0]]]
        return {product: _with_kernel(product, kernel, product.inputs[:1], outputs=outputs), split: None}


def with_smaller_products(tracer: "Tracer", loop: LoopNode, trips: int | None) -> LoopNode:
    """`trips` is the exact number of iterations, if that is known."""
    products = _Products(tracer, loop, trips)
    changed: dict[Node, Node | None] = {}
    for rewrite in (products.prepared, products.projected, products.narrowed):
        for node in products.nodes:
            changed.update(rewrite(node))
    return replace(loop, body=[new for node in loop.body if (new := changed.get(node, node)) is not None])
