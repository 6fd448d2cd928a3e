"""A segment compiled for one signature: variables are donated, and a failed check changes none of them."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from stillflow.base.errors import InternalError, ResourceExhaustedError
from stillflow.base.heap import reusing_memory
from stillflow.base.interrupts import InterruptsHeld
from stillflow.graph.host_kernel import HostKernel
from stillflow.graph.kernel import Array, NotCompilable, Portable, is_concrete
from stillflow.graph.registry import Effect
from stillflow.native import calling
from stillflow.runtime.backends.compiled import handles
from stillflow.runtime.backends.compiled.saving import place_in_cache
from stillflow.runtime.backends.compiled.status import status_line
from stillflow.runtime.backends.compiled.trace import TracedKernel
from stillflow.runtime.backends.compiled.tracer import Tracer
from stillflow.runtime.backends.host.kernel_steps import Env
from stillflow.runtime.devices import xla
from stillflow.runtime.execution.boundary import Boundary, Obstacle
from stillflow.runtime.ir.nodes import Node, outside_inputs
from stillflow.runtime.state.session import State

_LARGEST_EMBEDDED = 1 << 12


@dataclass
class _Findings:
    """What tracing finds out about the results. A cached segment is not traced, so it must all be here."""

    traced_outputs: list[int] = field(default_factory=list)
    known_outputs: dict[int, Any] = field(default_factory=dict)
    committed: list[int] = field(default_factory=list)
    reshapes: bool = False
    handle_layout: handles.Layout = field(default_factory=lambda: handles.Layout((), ()))
    unchanged_parts: list[int | None] = field(default_factory=list)
    """For each array of those handles, its position among the inputs if XLA need not copy it out."""


class Executable:
    def __init__(self, boundary: Boundary, env: Env, state: State, lock: Any, is_plain: bool = False) -> None:
        self._boundary = boundary
        self._state = state
        self._lock = lock
        self._device = xla.device(*boundary.device)
        self._is_one_of_several = state.placement.has_several
        slots = boundary.slots
        self._commits = boundary.commits()
        loads = [(slot, stored) for slot, stored in boundary.loads.items() if stored.shape is not None]
        self._written = {slot: stored for slot, stored in loads if stored in self._commits}
        self._read = {slot: stored for slot, stored in loads if stored not in self._commits}
        self._layout = state.layout
        self._shapes = [(stored, stored.shape) for stored in boundary.loads.values()]
        self._arrays = [slot for slot in boundary.arrays if env[slot] is not None]
        self._large = [slot for slot in outside_inputs(boundary.nodes) if self._is_large_constant(slot)]
        self._handle_outputs = [s for s in boundary.outputs if not slots.dtypes[s].is_numpy_compatible]
        self._found = _Findings()

        _, layout, parts = handles.pack([env[slot] for slot in boundary.handles], padded=boundary.pads)
        stored = {**self._written, **self._read}
        self._variables = list(stored.values())
        arguments = [
            jax.ShapeDtypeStruct(variable.shape, slots.dtypes[slot].numpy)
            for slot, variable in stored.items()
        ]
        arguments += [
            jax.ShapeDtypeStruct(x.shape, x.dtype)
            for x in [env[s] for s in self._arrays + self._large] + parts
        ]

        input_slots = [*stored, *self._arrays, *self._large]
        types = [(x.shape, x.dtype.name) for x in arguments]
        signature = input_slots, types, layout, [env[slot] for slot in boundary.keys], is_plain

        def segment(*inputs: Array) -> Any:
            return self._trace(env, layout, input_slots, inputs)

        with xla.tracing_settings(self._device), status_line("stillflow: compiling..."):
            self._constants = [xla.shared_copy(env[slot], self._device) for slot in self._large]
            saved = place_in_cache(boundary, set(self._large), signature)
            if saved and (loaded := saved.load()):
                state.settings.log("it was in the cache")
                self._compiled, self._found = loaded
            else:
                donated = range(len(self._written))
                with saved.remembering_obstacles() if saved else contextlib.nullcontext():
                    traced = jax.jit(segment, donate_argnums=donated).trace(*arguments)
                lowered = traced.lower()
                calling.register(calling.used_kernels())
                options = {} if is_plain else xla.compiler_options(boundary.device[0], traced.jaxpr)
                self._compiled = lowered.compile(options)
                if saved:
                    saved.save(self._compiled, self._found)
        self._stored = [boundary.stores[slot] for slot in self._found.committed]
        self._scratch = reusing_memory(self._compiled.memory_analysis().temp_size_in_bytes)

    def _is_large_constant(self, slot: int) -> bool:
        slots = self._boundary.slots
        return (
            slots.is_constant(slot)
            and not slots.holds_objects(slot)
            and slots.constants[slot].size > _LARGEST_EMBEDDED
        )

    def _trace(self, given: Env, layout: handles.Layout, input_slots: list[int], inputs: Any) -> Any:
        boundary = self._boundary
        env = boundary.slots.constants.copy()
        tracer = Tracer(boundary, env, strict=self._state.settings.compile == "always")
        k = TracedKernel(tracer.trace, boundary.nodes[0].op, {})
        for slot in boundary.keys:
            env[slot] = None if given[slot] is None else given[slot].copy()
        for slot, value in zip(input_slots, inputs):
            env[slot] = value
        try:
            objects, roots = handles.unpack(k, layout, inputs[len(input_slots) :])
            for slot, root in zip(boundary.handles, roots):
                env[slot] = root
            tracer.run(boundary.nodes)
            _, self._found.handle_layout, parts = handles.pack(
                [env[slot] for slot in self._handle_outputs], objects
            )
        except NotCompilable as error:
            users = [node for node in boundary.nodes if Effect.MUTATES_HANDLES in node.effects()]
            raise Obstacle(users[-1], str(error)) from None

        positions = {id(part): at for at, part in enumerate(inputs[len(input_slots) :])}
        self._found.unchanged_parts = [positions.get(id(part)) for part in parts]
        parts = [part for part in parts if id(part) not in positions]
        for slot in boundary.outputs:
            if env[slot] is None or is_concrete(env[slot]):
                self._found.known_outputs[slot] = env[slot]
            elif not isinstance(env[slot], Portable):
                self._found.traced_outputs.append(slot)
        ok = [tracer.trace.ok.value] if tracer.trace.has_checks else []
        return self._new_values(tracer), [env[slot] for slot in self._found.traced_outputs], parts, ok

    def _new_values(self, tracer: Tracer) -> list[Array]:
        before = {stored: tracer.env[slot] for slot, stored in self._written.items()}
        values = []
        # JAX pairs a donated input with the first free output of its shape, so they keep the same order.
        for stored in {**before, **self._commits}:
            value = tracer.env[self._commits[stored]]
            if value is None:
                continue
            if stored not in before or value.shape != before[stored].shape:
                self._found.reshapes = True
                if stored in before or tracer.trace.has_checks:
                    raise Obstacle(self._writer(self._commits[stored]), "it gives a variable a new shape")
            elif tracer.trace.has_checks:
                value = tracer.trace.unless_failed(before[stored], value)
            self._found.committed.append(self._commits[stored])
            values.append(value)
        return values

    def _writer(self, version: int) -> Node:
        return next(node for node in self._boundary.nodes if version in node.outputs)

    def _still_fits(self) -> bool:
        """Another thread may have reshaped a variable since the signature was taken."""
        if all(stored.shape == shape for stored, shape in self._shapes):
            self._layout = self._state.layout
        return self._layout == self._state.layout

    def run(self, env: Env) -> bool:
        """False if a check failed, in which case nothing has changed."""
        boundary = self._boundary
        inputs = [env[slot] for slot in self._arrays] + self._constants
        objects: list[Portable] = []
        given: list[Array] = []
        if boundary.handles:
            objects, _, given = handles.pack([env[slot] for slot in boundary.handles], padded=boundary.pads)
            inputs += given
        try:
            with InterruptsHeld(), self._lock, xla.calling_settings(), self._scratch:
                if self._layout != self._state.layout and not self._still_fits():
                    return False
                values, outputs, parts, ok = self._call(inputs)
                self._commit(values)
                if values and not ok and not outputs:
                    # The call may still be reading a feed, which the user is free to change after it.
                    values[0].block_until_ready()
            if ok and not np.asarray(ok[0]):
                return False
            for slot, output in zip(self._found.traced_outputs, outputs):
                env[slot] = np.asarray(output)
            changed = map(np.asarray, parts)
            parts = [next(changed) if at is None else given[at] for at in self._found.unchanged_parts]
        except jax.errors.JaxRuntimeError as error:
            kind = ResourceExhaustedError if "RESOURCE_EXHAUSTED" in str(error) else InternalError
            raise kind.of(str(error)) from None
        for slot, value in self._found.known_outputs.items():
            env[slot] = value
        if self._found.handle_layout.entries:
            _, roots = handles.unpack(
                HostKernel(boundary.nodes[0].op), self._found.handle_layout, parts, objects
            )
            for slot, root in zip(self._handle_outputs, roots):
                env[slot] = root
        return True

    def _call(self, inputs: list[Array]) -> Any:
        for stored in self._variables:
            if type(stored.value) is np.ndarray:
                stored.value = jax.device_put(stored.value, self._device).block_until_ready()
        values = [stored.value for stored in self._variables]
        if self._is_one_of_several:  # a variable stays where it was last written, and readers get a copy
            values = [x if x.device == self._device else jax.device_put(x, self._device) for x in values]
        return self._compiled(*values, *map(xla.ready_to_use, inputs))

    def _commit(self, values: list[Array]) -> None:
        if self._found.reshapes:
            for stored, value in zip(self._stored, values):
                self._state.commit(stored, value)
            return
        for stored, value in zip(self._stored, values):
            stored.value = value
            stored.writes += 1
