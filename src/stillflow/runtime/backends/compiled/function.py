"""A segment as the function that JAX traces: variables and arrays in, their new values and a flag out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp

from stillflow.graph.kernel import Array, NotCompilable, Portable, is_concrete
from stillflow.graph.registry import Effect
from stillflow.runtime.backends.compiled import handles
from stillflow.runtime.backends.compiled.obstacle import Untraceable
from stillflow.runtime.backends.compiled.trace import TracedKernel
from stillflow.runtime.backends.compiled.tracer import Tracer
from stillflow.runtime.ir.code import Code


@dataclass
class Outputs:
    """Where the results are. A cached segment is not traced, so it must all be here, and by position."""

    traced: list[int] = field(default_factory=list)
    known: dict[int, Any] = field(default_factory=dict)
    committed: list[int] = field(default_factory=list)
    reshapes: bool = False
    handle_layout: handles.Layout = field(default_factory=lambda: handles.Layout((), ()))
    unchanged_parts: list[int | None] = field(default_factory=list)
    """For each array of those handles, its position among the inputs if XLA need not copy it out."""


class SegmentFunction:
    def __init__(self, code: Code, layout: handles.Layout, tracer: Tracer) -> None:
        self._code = code
        self._layout = layout
        self._tracer = tracer
        self.outputs = Outputs()

    def __call__(self, *arguments: Array) -> Any:
        """Gives the variables' new values, the traced results, the handles' changed arrays, and the flag."""
        code, tracer = self._code, self._tracer
        count = len(arguments) - sum(len(entry.shapes) for entry in self._layout.entries)
        for slot, value in zip(code.inputs, arguments[:count]):
            tracer.set(slot, value)
        try:
            parts = self._run(code.inputs[count:], arguments[count:])
        except NotCompilable as error:
            users = [node for node in code.nodes if Effect.MUTATES_HANDLES in node.effects()]
            raise Untraceable(users[-1], str(error)) from None
        results = [tracer.env[slot] for slot in code.results]
        for position, result in enumerate(results):
            if result is None or is_concrete(result):
                self.outputs.known[position] = result
            elif not isinstance(result, Portable):
                self.outputs.traced.append(position)
        ok = [tracer.trace.ok.value] if tracer.trace.checks else []
        return self._new_values(), [results[position] for position in self.outputs.traced], parts, ok

    def _run(self, handle_slots: Sequence[int], given: Sequence[Array]) -> list[Array]:
        code, tracer = self._code, self._tracer
        k = TracedKernel(tracer.trace, None, {})
        objects, roots = handles.unpack(k, self._layout, given)
        for slot, root in zip(handle_slots, roots):
            tracer.set(slot, root)
        tracer.run(code.nodes)
        roots = [tracer.env[slot] for slot in code.results if code.slots.holds_handle(slot)]
        _, self.outputs.handle_layout, parts = handles.pack(roots, objects)
        sources = [next((at for at, old in enumerate(given) if old is part), None) for part in parts]
        self.outputs.unchanged_parts = sources
        return [part for part, source in zip(parts, sources) if source is None]

    def _new_values(self) -> list[Array]:
        env, trace = self._tracer.env, self._tracer.trace
        values = []
        for position, commit in enumerate(self._code.commits):
            before, after = env[commit.before], env[commit.after]
            if after is None:
                continue
            if before is None or after.shape != before.shape:
                self.outputs.reshapes = True
                if before is not None or trace.checks:
                    writer = next(node for node in self._code.nodes if commit.after in node.outputs)
                    raise Untraceable(writer, "it gives a variable a new shape")
            elif trace.checks and not commit.is_masked:
                after = jnp.where(trace.ok.value, after, before)
            self.outputs.committed.append(position)
            values.append(after)
        return values
