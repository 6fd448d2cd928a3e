"""How a segment is called for one signature, and its code in a form that owes nothing to the plan."""

from typing import Any

from stillflow.base import dtypes
from stillflow.runtime.backends.compiled import handles
from stillflow.runtime.ir.code import Code, Commit
from stillflow.runtime.ir.nodes import SegmentNode, computing, copied, every_node, outside_inputs
from stillflow.runtime.ir.slots import Env, Slots

# In elements. XLA is slow to compile a larger constant, and would keep a copy for each signature.
_LARGEST_EMBEDDED = 1 << 12


def split_inputs(segment: SegmentNode, slots: Slots) -> tuple[list[int], list[int]]:
    """Its inputs other than the static arguments: the arrays, and the handles."""
    inputs = [slot for slot in segment.inputs if slot not in segment.static]
    held = [slot for slot in inputs if slots.dtypes[slot] is dtypes.resource]
    return [slot for slot in inputs if slot not in held], held


def _is_large_constant(slot: int, slots: Slots) -> bool:
    return (
        slots.is_constant(slot)
        and not slots.holds_objects(slot)
        and slots.constants[slot].size > _LARGEST_EMBEDDED
    )


class Signature:
    """The arguments are the variables written, those only read, arrays, large constants and handles."""

    def __init__(self, segment: SegmentNode, slots: Slots, env: Env) -> None:
        self.segment = segment
        self._slots = slots
        commits = segment.commits()
        self.variable_shapes = {stored: stored.shape for stored in segment.loads.values()}
        loads = {slot: x for slot, x in segment.loads.items() if self.variable_shapes[x] is not None}
        self.donated = {slot: stored for slot, stored in loads.items() if stored in commits}
        self.variables = self.donated | loads
        # JAX pairs a donated input with the first free output of its shape, so they keep the same order.
        self.commits = {stored: commits[stored] for stored in (*self.donated.values(), *commits)}
        arrays, self.handles = split_inputs(segment, slots)
        self.arrays = [slot for slot in arrays if env[slot] is not None]
        self.constants = [slot for slot in outside_inputs(segment.nodes) if _is_large_constant(slot, slots)]
        _, self.layout, parts = handles.pack([env[slot] for slot in self.handles], padded=segment.pads)

        self._shapes: dict[int, Any] = {slot: self.variable_shapes[x] for slot, x in self.variables.items()}
        self._shapes.update((slot, env[slot].shape) for slot in self.arrays + self.constants)
        self._static = {slot: env[slot].copy() for slot in segment.static if env[slot] is not None}
        self.types = [(shape, slots.dtypes[slot].numpy) for slot, shape in self._shapes.items()]
        self.types += [(part.shape, part.dtype) for part in parts]
        self.plan_slots: dict[int, int] = {}
        """For each slot of `code`, its number in the plan."""

    def code(self) -> Code:
        """A copy with slots numbered as they come, the arguments first. Equal segments give equal code."""
        source, slots = self._slots, Slots()
        numbers: dict[int, int] = {}

        def number(slot: int) -> int:
            if slot not in numbers:
                value = None if slot in self._shapes else self._static.get(slot, source.constants[slot])
                shape = self._shapes.get(slot, source.shapes[slot] if value is None else value.shape)
                numbers[slot] = slots.add(source.dtypes[slot], shape, value)
                if slot in source.variables:
                    slots.variables[numbers[slot]] = source.variables[slot]
            return numbers[slot]

        arguments = [number(slot) for slot in (*self._shapes, *self.handles)]
        nodes = copied(computing(self.segment.nodes))
        for node in nodes:
            node.rename(number, number)
        for node in every_node(nodes):
            node.after = ()
        code = Code.of(nodes, slots, list(map(number, self.segment.outputs)), {})
        before = {stored: number(slot) for slot, stored in self.donated.items()}
        for stored, slot in self.commits.items():
            if stored not in before:
                code.inputs.append(before.setdefault(stored, slots.add_like(number(slot))))
            code.commits.append(Commit(before[stored], number(slot)))
        code.inputs = list(dict.fromkeys(arguments + code.inputs))
        self.plan_slots = {new: old for old, new in numbers.items()}
        return code
