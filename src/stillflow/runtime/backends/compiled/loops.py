"""Traces a loop node as one rolled XLA loop."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from stillflow.graph.kernel import Array, NotCompilable, Portable
from stillflow.graph.registry import Effect
from stillflow.runtime.backends.compiled import handles
from stillflow.runtime.backends.compiled.hoisting import Hoisted
from stillflow.runtime.backends.compiled.loop_products import with_smaller_products
from stillflow.runtime.backends.compiled.trace import Cell, OpenLoop, TracedKernel, earlier_like
from stillflow.runtime.backends.compiled.trip_count import Trips, count_trips
from stillflow.runtime.ir.nodes import LoopNode

if TYPE_CHECKING:
    from stillflow.runtime.backends.compiled.tracer import Tracer


class _Loop:
    def __init__(self, tracer: "Tracer", hoisted: Hoisted, bound: int | None) -> None:
        self.tracer = tracer
        self.hoisted = hoisted
        self.node = node = hoisted.loop
        self.bound = bound
        self.began = next(tracer.trace.clock)
        self.inputs = frozenset(id(tracer.env[slot]) for slot in node.inputs)
        self.cells = [tracer.trace.ok]

    def set_values(self, values: list[Array]) -> None:
        for entry, value in zip(self.node.carried, values):
            self.tracer.env[entry.current] = value

    @contextlib.contextmanager
    def iteration(self, values: list[Array], held: list[Array]) -> Iterator[dict[Cell, Array]]:
        trace = self.tracer.trace
        trace.loops.append(OpenLoop(self.began, self.bound, self.inputs))
        try:
            with trace.undoing_changes() as changed:
                self.set_values(values)
                for cell, value in zip(self.cells, held):
                    cell.value = value
                self.tracer.run(self.node.head)
                yield changed
        finally:
            trace.loops.pop()

    def run_body(self) -> None:
        self.tracer.run(self.node.body)
        self.hoisted.keep_factors()

    def goes_on(self, carry: Any) -> Array:
        with self.iteration(*carry[:2]):
            predicate = self.tracer.env[self.node.predicate]
        if predicate is None or predicate.shape:
            raise NotCompilable("its condition is not a scalar")
        # After a failed check the values mean nothing, and might keep the loop going for ever.
        return jnp.logical_and(predicate, carry[1][0])

    def step(self, carry: Any) -> Any:
        with self.iteration(*carry[:2]):
            self.run_body()
            following = [self.tracer.env[entry.following] for entry in self.node.carried]
            if any(new is None or new.shape != old.shape for new, old in zip(following, carry[0])):
                raise NotCompilable("a loop variable changes its shape")
            held = [jnp.asarray(cell.value) for cell in self.cells]
            return [jnp.asarray(x) for x in following], held, carry[2] + 1

    def find_cells(self, values: list[Array]) -> list[Array]:
        """Traces the body once to learn which cells it changes. Gives their values before the loop."""
        found: dict[Cell, Array] = {}

        def probe(values: list[Array]) -> None:
            with self.iteration(values, []) as changed:
                self.run_body()
                found.update((cell, cell.value) for cell in changed if cell.birth < self.began)

        jax.eval_shape(probe, values)
        self.cells = list(dict.fromkeys([*self.cells, *found]))
        return [earlier_like(cell.value, found.get(cell, cell.value)) for cell in self.cells]


def _likely_bound(tracer: "Tracer", node: LoopNode) -> int | None:
    """A loop over sequences seldom outruns the longest of them. A run that does fails a check."""
    found = [value for slot in node.inputs if isinstance(value := tracer.env[slot], Portable)]
    return handles.pack(found)[1].most_rows() or None


def trace_loop(tracer: "Tracer", node: LoopNode) -> None:
    env = tracer.env
    if any(env[entry.initial] is None for entry in node.carried):
        raise NotCompilable("it carries an uninitialized variable")
    has_handles = Effect.MUTATES_HANDLES in node.effects()
    trips = count_trips(tracer, node) if has_handles else Trips()
    trace = tracer.trace
    exact_trips = trips.bound if trips.counters else None
    bound = _likely_bound(tracer, node) if trips.bound is None else trips.bound
    # Padding at most doubles a length. Other bounds can be far above the trips, and the rest is wasted work.
    is_tight = exact_trips is not None or (tracer.is_padded and not trace.loops)
    hoisted = Hoisted(tracer, with_smaller_products(tracer, node, exact_trips), bound if is_tight else None)
    node = hoisted.loop
    values = [env[entry.initial] for entry in node.carried]
    loop = _Loop(tracer, hoisted, bound)
    if trips.bound != 0:
        values = [jnp.asarray(value) for value in values]
        held = loop.find_cells(values) if has_handles else [cell.value for cell in loop.cells]
        start = (values, [jnp.asarray(x) for x in held], np.int32(0))
        values, held, count = jax.lax.while_loop(loop.goes_on, loop.step, start)
        for cell, value in zip(loop.cells, held):
            cell.value = value
        if (
            trips.bound is None
            and bound is not None
            and (hoisted.has_buffers or loop.began in trace.relied_on)
        ):
            TracedKernel(trace, node.op, {}).check(jnp.asarray(count) <= bound, "the loop outran its buffers")
    loop.set_values([trips.counters.get(entry.current, value) for entry, value in zip(node.carried, values)])
    hoisted.finish()
    tracer.run(node.head)
    for output, result in zip(node.outputs, node.results):
        env[output] = env[result]
