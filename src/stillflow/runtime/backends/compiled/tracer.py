"""Traces nodes with JAX. Whatever follows from constants and shapes is worked out in NumPy instead."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from stillflow.base import shapes
from stillflow.base.arguments import as_results
from stillflow.base.errors import OpError
from stillflow.graph.host_kernel import HostKernel
from stillflow.graph.kernel import Array, NotCompilable, Portable, is_concrete
from stillflow.graph.registry import Effect
from stillflow.graph.shape_query import output_shapes
from stillflow.native.calling import KernelCallError
from stillflow.native.contraction import watching_products
from stillflow.runtime.backends.compiled.finishing import Finishing, read_once
from stillflow.runtime.backends.compiled.loops import trace_loop
from stillflow.runtime.backends.compiled.sharing import Sharing
from stillflow.runtime.backends.compiled.trace import Trace, TracedKernel, earlier_like
from stillflow.runtime.backends.host.kernel_steps import apply_shape_rule, input_shapes
from stillflow.runtime.execution.boundary import Boundary, Obstacle
from stillflow.runtime.ir.nodes import Guard, KernelNode, LoopNode, MergeNode, Node

# A larger result would be embedded in the compiled code, which compiles slowly.
_LARGEST_CONCRETE = 1 << 14


class Tracer:
    def __init__(self, boundary: Boundary, env: list[Any], strict: bool) -> None:
        self._sharing = Sharing(boundary.nodes)
        self._read_once = read_once(boundary)
        self.slots = boundary.slots
        self.is_padded = boundary.pads
        self.env = env
        self.trace = Trace(boundary.device[0])
        self._strict = strict
        self._assumed: dict[int, bool] = {}

    def _open_terms(self, guard: Guard, node: Node) -> Guard | None:
        """The terms of `guard` that only the run can decide, or None if it cannot hold."""
        terms: list[tuple[int, bool]] = []
        for slot, wanted in guard:
            predicate = self._assumed.get(slot, self.env[slot])
            if predicate is None and terms:
                return None
            if predicate is None or np.ndim(predicate):
                raise Obstacle(node, "its predicate is not a scalar with a value")
            if not isinstance(predicate, bool) and not is_concrete(predicate):
                terms.append((slot, wanted))
            elif bool(predicate) is not wanted:
                return None
        return tuple(terms)

    def run(self, nodes: Sequence[Node]) -> None:
        nodes = [node for node in nodes if type(node) is not Node]
        position, finishing = 0, Finishing(self._read_once)
        while position < len(nodes):
            node = nodes[position]
            terms = self._open_terms(node.guard, node)
            if terms:
                branch = list(itertools.takewhile(lambda x, term=terms[0]: term in x.guard, nodes[position:]))  # type: ignore[misc]
                self._branch(*terms[0], branch)
                position += len(branch)
                continue
            position += 1
            for slot in node.outputs:
                self.env[slot] = None
            if terms is not None:
                self._node(node, finishing)

    def _node(self, node: Node, finishing: Finishing) -> None:
        try:
            if isinstance(node, KernelNode):
                self.kernel(node, finishing)
            elif isinstance(node, MergeNode):
                self._merge(node)
            elif isinstance(node, LoopNode):
                self._loop(node)
        except (Obstacle, KernelCallError):
            raise
        except (NotCompilable, OpError) as error:
            raise Obstacle(node, getattr(error, "message", str(error))) from None
        except Exception as error:
            # NumPy may well manage what JAX could not. Forcing the compiled tier shows such faults.
            if self._strict and type(error) is not ValueError:
                raise
            raise Obstacle(node, f"{type(error).__name__}: {error}") from None

    def _loop(self, node: LoopNode) -> None:
        try:
            trace_loop(self, node)
        except Obstacle as inner:
            key = inner.key if inner.key in node.inputs else None
            raise Obstacle(node, f"{inner.node.op.name} ({inner.node.op.type}): {inner}", key) from None

    def kernel(self, node: KernelNode, finishing: Finishing | None = None) -> None:
        values = [self.env[slot] for slot in node.inputs]
        for position in node.static:
            if values[position] is not None and not is_concrete(values[position]):
                raise Obstacle(node, "an input that decides its shape is computed", node.inputs[position])
        try:
            inferred = apply_shape_rule(node, input_shapes(node, values, self.slots), values)
        except (ValueError, IndexError) as error:
            raise Obstacle(node, str(error)) from None
        k: Any = TracedKernel(self.trace, node.op, node.attrs)
        if (
            node.rule.effect is Effect.PURE
            and all(map(is_concrete, values))
            and self._is_small(node, inferred)
        ):
            k = HostKernel(node.op)
            values = [np.asarray(value) for value in values]
        with watching_products() as products:
            joined = finishing and finishing.joined(node, values)
            results = [] if joined and len(node.outputs) == 1 else as_results(node.kernel(k, *values))
            if joined:
                results[:1] = [joined.traced()]
        for slot, result in zip(node.outputs, results, strict=True):
            self.env[slot] = self._typed(result, self.slots.dtypes[slot].numpy)
            if finishing and products and products[-1][0] is self.env[slot]:
                finishing.offer(slot, products[-1][1])
            else:
                self._sharing.settle(node, slot, self.env, bool(self.trace.loops))

    def _is_small(self, node: KernelNode, inferred: Any) -> bool:
        sizes = map(shapes.size_of, output_shapes(inferred, len(node.outputs)))
        return all((size or 0) <= _LARGEST_CONCRETE for size in sizes)

    @staticmethod
    def _typed(value: Any, dtype: np.dtype) -> Any:
        if value is None or isinstance(value, Portable):
            return value
        if not isinstance(value, jax.Array):
            return np.asarray(value, dtype)
        return value if value.dtype == dtype and not value.weak_type else value.astype(dtype)

    def _merge(self, node: MergeNode) -> None:
        options: list[tuple[Guard, Array]] = []
        for condition, slot in zip(node.conditions, node.inputs):
            if (terms := self._open_terms(condition, node)) is not None:
                options.append((terms, self.env[slot]))
                if not terms:
                    break
        merged: Any = options.pop()[1] if options else None
        for terms, value in reversed(options):
            if value is merged or (
                is_concrete(value) and is_concrete(merged) and np.array_equal(value, merged)
            ):
                continue
            if value is None or merged is None or value.shape != merged.shape:
                raise Obstacle(node, "its branches differ in shape", terms[0][0])
            holds = jnp.all(jnp.array([self.env[slot] == wanted for slot, wanted in terms]))
            merged = jnp.where(holds, value, merged)
        if merged is None and node.outputs[0] not in self.slots.variables:
            raise Obstacle(node, "it reads an uninitialized variable")
        self.env[node.outputs[0]] = merged

    def _branch(self, predicate: int, wanted: bool, nodes: list[Node]) -> None:
        """Runs `nodes` only if the predicate is as wanted. Otherwise what they make is zeros, and unused."""
        made: dict[int, Array] = {}
        changed: dict[Any, tuple[Array, Array]] = {}

        def taken() -> Any:
            self._assumed[predicate] = wanted
            try:
                with self.trace.undoing_changes() as before:
                    self.run(nodes)
                    changed.update((cell, (old, cell.value)) for cell, old in before.items())
            finally:
                del self._assumed[predicate]
            slots = (slot for node in nodes for slot in node.outputs)
            made.update((slot, self.env[slot]) for slot in slots if isinstance(self.env[slot], jax.Array))
            return list(made.values()), [jnp.asarray(new) for _, new in changed.values()]

        def skipped() -> Any:
            zeros = [jnp.zeros(value.shape, value.dtype) for value in made.values()]
            return zeros, [earlier_like(old, new) for old, new in changed.values()]

        try:
            # `switch` traces its functions in order, so the second can see what the first made.
            values, cells = jax.lax.switch((self.env[predicate] != wanted).astype(np.int32), [taken, skipped])
        except Obstacle as inner:
            raise Obstacle(inner.node, str(inner), predicate) from None
        for slot, value in zip(made, values):
            self.env[slot] = value
        for cell, value in zip(changed, cells):
            cell.value = value
