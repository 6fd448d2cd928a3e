"""Takes a weight's gradient out of a loop: one large product after it, in place of a small one per step."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from stillflow.graph.kernel import Array
from stillflow.runtime.backends.compiled.trace import TracedKernel
from stillflow.runtime.ir.nodes import Carried, KernelNode, LoopNode

if TYPE_CHECKING:
    from stillflow.runtime.backends.compiled.tracer import Tracer

# Elements kept for each example of a batch, over all the steps.
_MOST_KEPT = 1 << 20


@dataclass(frozen=True)
class SummedProduct:
    """A loop variable that only gains `transpose(a) @ b` in each iteration."""

    total: Carried
    addition: KernelNode
    product: KernelNode


def _summed_products(loop: LoopNode) -> list[SummedProduct]:
    makers = {node.outputs[0]: node for node in loop.body if isinstance(node, KernelNode) and node.outputs}
    uses = Counter(slot for node in loop.head + loop.body for slot in node.uses())
    uses.update(entry.following for entry in loop.carried)
    found = []
    for entry in loop.carried:
        addition = makers.get(entry.following)
        if (
            addition is None
            or addition.op.type not in ("Add", "AddV2")
            or addition.inputs[0] != entry.current
        ):
            continue
        product = makers.get(addition.inputs[1])
        if (
            product is not None
            and product.op.type == "MatMul"
            and (product.attrs["transpose_a"], product.attrs["transpose_b"]) == (True, False)
            and not product.guard
            and not addition.guard
            and uses[entry.current] == uses[entry.following] == uses[product.outputs[0]] == 1
        ):
            found.append(SummedProduct(entry, addition, product))
    return found


class Hoisted:
    """The loop without its summed products. Their factors are kept instead, a row of a buffer per step."""

    def __init__(self, tracer: "Tracer", loop: LoopNode, trips: int | None) -> None:
        """`trips` is the most iterations there can be. Without it nothing is hoisted."""
        self._tracer = tracer
        self._trips = trips or 0
        self._sums = [x for x in _summed_products(loop) if trips and self._fits(x)]
        self._cells = [[TracedKernel(tracer.trace, loop.op, {}).cell() for _ in range(2)] for _ in self._sums]
        self._step = TracedKernel(tracer.trace, loop.op, {}).cell(jnp.int32(0))
        skipped = {node for x in self._sums for node in (x.addition, x.product)}
        self.loop = replace(
            loop,
            body=[node for node in loop.body if node not in skipped],
            carried=[entry for entry in loop.carried if all(entry != x.total for x in self._sums)],
        )

    @property
    def has_buffers(self) -> bool:
        return bool(self._sums)

    def _fits(self, summed: SummedProduct) -> bool:
        total = self._tracer.env[summed.total.initial]
        stated = self._tracer.slots.shapes[summed.product.outputs[0]]
        return total.shape == stated and self._trips * sum(total.shape) <= _MOST_KEPT

    def keep_factors(self) -> None:
        """Call at the end of the body."""
        for summed, cells in zip(self._sums, self._cells):
            for slot, cell in zip(summed.product.inputs, cells):
                value = self._tracer.env[slot]
                rows = (
                    jnp.zeros((self._trips, *value.shape), value.dtype) if cell.value is None else cell.value
                )
                cell.value = jax.lax.dynamic_update_index_in_dim(
                    rows, value, self._step.value, 0, allow_negative_indices=False
                )
        if self._sums:
            self._step.value = self._step.value + 1

    def finish(self) -> None:
        """Call after the loop. Gives each sum its final value."""
        env: list[Any] = self._tracer.env
        for summed, cells in zip(self._sums, self._cells):
            node = summed.product
            factors: list[Array] = [cell.value.reshape(-1, cell.value.shape[-1]) for cell in cells]
            product = node.kernel(TracedKernel(self._tracer.trace, node.op, node.attrs), *factors)
            env[summed.total.current] = env[summed.total.initial] + product
