"""A segment compiled for one signature: variables are donated, and a failed check changes none of them."""

from typing import Any

import jax
import numpy as np

from stillflow.base.heap import reusing_memory
from stillflow.base.interrupts import InterruptsHeld
from stillflow.graph.host_kernel import HostKernel
from stillflow.graph.kernel import Array, Portable
from stillflow.runtime.backends.compiled import handles
from stillflow.runtime.backends.compiled.compiler import Compiled
from stillflow.runtime.backends.compiled.signature import Signature
from stillflow.runtime.devices import xla
from stillflow.runtime.ir.slots import Env, Slots
from stillflow.runtime.state.session import State
from stillflow.runtime.state.variables import held_throughout


class Executable:
    def __init__(
        self, compiled: Compiled, signature: Signature, slots: Slots, state: State, device: Any
    ) -> None:
        self._compiled, self._outputs = compiled
        self._segment = segment = signature.segment
        self._device = device
        self._is_one_of_several = state.placement.has_several
        self._arrays, self._handles = signature.arrays, signature.handles
        self._constants = [xla.shared_copy(slots.constants[slot], device) for slot in signature.constants]
        self._scratch = reusing_memory(self._compiled.memory_analysis().temp_size_in_bytes)

        self._store = state.variables
        self._layout = -1
        self._variable_shapes = signature.variable_shapes
        self._variables = list(signature.variables.values())
        self._lock = held_throughout(segment.stores.values(), signature.commits)
        self._writes_variables = any(not stored.is_stream for stored in signature.commits)
        written = list(signature.commits)
        self._committed = [written[position] for position in self._outputs.committed]

        self._traced = [segment.outputs[position] for position in self._outputs.traced]
        self._known = [(segment.outputs[position], value) for position, value in self._outputs.known.items()]
        self._handle_outputs = [slot for slot in segment.outputs if slots.holds_handle(slot)]

    def run(self, env: Env) -> bool:
        """False if a check failed, in which case nothing has changed. Results stay on the device."""
        inputs = [env[slot] for slot in self._arrays] + self._constants
        objects: list[Portable] = []
        given: list[Array] = []
        if self._handles:
            objects, _, given = handles.pack([env[slot] for slot in self._handles], padded=self._segment.pads)
        try:
            with InterruptsHeld(), self._lock, xla.calling_settings(), self._scratch:
                if (returned := self._call(inputs + given)) is None:
                    return False
                values, outputs, parts, ok = returned
                self._commit(values)
                # The call may still be reading a feed, which the user is free to change after it.
                if values and not ok and not outputs:
                    values[0].block_until_ready()
            if ok and not np.asarray(ok[0]):
                return False
            if outputs and not ok:
                outputs[0].block_until_ready()
            changed = map(np.asarray, parts)
            parts = [next(changed) if at is None else given[at] for at in self._outputs.unchanged_parts]
        except jax.errors.JaxRuntimeError as error:
            raise xla.as_op_error(error) from None
        for slot, value in (*zip(self._traced, outputs), *self._known):
            env[slot] = value
        if self._outputs.handle_layout.entries:
            _, roots = handles.unpack(
                HostKernel(self._segment.op), self._outputs.handle_layout, parts, objects
            )
            for slot, root in zip(self._handle_outputs, roots):
                env[slot] = root
        return True

    def _values(self) -> list[Array] | None:
        """None if another thread has reshaped a variable since the signature was taken."""
        if self._layout != self._store.layout:
            if any(stored.shape != shape for stored, shape in self._variable_shapes.items()):
                return None
            self._layout = self._store.layout
        for stored in self._variables:
            if type(stored.value) is np.ndarray:
                stored.value = jax.device_put(stored.value, self._device).block_until_ready()
        values = [stored.value for stored in self._variables]
        if self._is_one_of_several:  # a variable stays where it was last written, and readers get a copy
            return [xla.on_device(value, self._device) for value in values]
        return values

    def _call(self, inputs: list[Array]) -> Any:
        inputs = list(map(xla.ready_to_use, inputs))
        # A loop on the host may hold the lock while its towers run in other threads.
        if not self._segment.stores:
            return self._compiled(*inputs)
        store = self._store
        with store.lock:
            if self._writes_variables:
                store.wait_for_readers()
            if (values := self._values()) is None:
                return None
            reader = store.begin_reading()
        try:
            return self._compiled(*values, *inputs)
        finally:
            store.end_reading(reader)

    def _commit(self, values: list[Array]) -> None:
        if self._outputs.reshapes:
            for stored, value in zip(self._committed, values):
                stored.commit(value)
            return
        for stored, value in zip(self._committed, values):
            stored.value = value
            stored.writes += 1
