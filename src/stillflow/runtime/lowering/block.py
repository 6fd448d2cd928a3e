"""Collects the nodes of a plan, or of one loop, while ops are lowered."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.base import denormals, dtypes, shapes
from stillflow.base.arguments import as_results
from stillflow.base.errors import OpError
from stillflow.graph.host_kernel import HostKernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import RULES, Effect, Rule
from stillflow.runtime.ir.nodes import Guard, KernelNode, MergeNode, Node, Slots
from stillflow.runtime.lowering.versions import Versions
from stillflow.runtime.state.session import Stored

_LARGEST_FOLD = 4096
_MOST_WAITS = 4


class When(NamedTuple):
    """Under what condition something happens, after which nodes, and after which writes."""

    guard: Guard = ()
    after: tuple[Node, ...] = ()
    writes: int = 0


class Value(NamedTuple):
    """A tensor: a slot, or else a variable that whoever consumes it reads, perhaps reshaped."""

    when: When
    slot: int = -1
    variable: Stored | None = None
    reshapes: tuple[tuple[Operation, int], ...] = ()


class Block:
    def __init__(
        self, slots: Slots, initial: Callable[[Stored], int], bits: Iterator[int] | None = None
    ) -> None:
        self.slots = slots
        self.nodes: list[Node] = []
        self.versions = Versions(initial)
        self.bits = bits or (1 << index for index in itertools.count())

    def join(self, op: Operation, whens: Iterable[When]) -> When:
        """When all of `whens` have happened."""
        guard: Guard = ()
        after: dict[Node, None] = {}
        writes = 0
        for when in whens:
            if when.guard and when.guard != guard:
                guard = tuple(sorted({*guard, *when.guard}))
            after.update(dict.fromkeys(when.after))
            writes |= when.writes
        if len(after) > _MOST_WAITS:
            self.nodes.append(barrier := Node(op=op, after=tuple(after)))
            return When(guard, (barrier,), writes)
        return When(guard, tuple(after), writes)

    def constant(self, value: Any) -> int:
        array = np.asarray(value)
        return self.slots.add(dtypes.as_dtype(array.dtype), array.shape, array)

    def new_version(self, variable: Stored) -> int:
        op = variable.op
        if variable.is_stream:
            slot = self.slots.add(dtypes.uint64, variable.shape)
        else:
            slot = self.slots.add(op.attrs["dtype"], op.attrs["shape"])
        self.slots.variables[slot] = variable
        return slot

    def read(self, value: Value, when: When) -> int:
        """The slot of `value`, for an op that runs at `when`."""
        if value.variable is None:
            return value.slot
        slot = self.versions.visible(value.variable, when.writes)
        for op, shape in value.reshapes:
            outputs = [self.slots.add(op.outputs[0].dtype, op.outputs[0].static_shape)]
            slot = self.add_kernel(op, RULES[op.type], [slot, shape], outputs, value.when).outputs[0]
        return slot

    def add_kernel(
        self, op: Operation, rule: Rule, inputs: list[int], outputs: list[int], when: When
    ) -> KernelNode:
        assert rule.kernel is not None
        node = KernelNode(
            op=op,
            rule=rule,
            kernel=rule.kernel,
            attrs=op.attrs,
            inputs=inputs,
            outputs=outputs,
            guard=when.guard,
            after=when.after,
            static=rule.static_inputs(op),
        )
        if rule.host:
            node.host_reason = "it runs only on the host"
        elif rule.effect is Effect.MUTATES_HANDLES:
            data = [op.attrs[name] for name in ("dtype", "elem_type", "T") if name in op.attrs]
            old_handles = [slot for slot in inputs + outputs if self.slots.dtypes[slot] is dtypes.string]
            if old_handles or any(dtype.numpy.hasobject for dtype in data):
                node.host_reason = "it handles strings or handles"
        else:
            node.host_reason = self._objects_reason(inputs + outputs)
        self.nodes.append(node)
        return node

    def _objects_reason(self, slots: Iterable[int]) -> str:
        for slot in slots:
            if self.slots.holds_objects(slot) and not self.slots.is_constant(slot):
                return f"it handles {self.slots.dtypes[slot].name} values"
        return ""

    def add_merge(self, op: Operation, choices: Sequence[tuple[Guard, int]], output: int, when: When) -> Node:
        node = MergeNode(
            op=op,
            inputs=[slot for _, slot in choices],
            conditions=[condition for condition, _ in choices],
            outputs=[output],
            guard=when.guard,
            after=when.after,
            host_reason=self._objects_reason([output]),
        )
        self.nodes.append(node)
        return node

    def publish(self, node: Node, written: Sequence[Stored], when: When) -> When:
        """Gives `node` an output for each variable that it writes, and makes those the latest versions."""
        bit = next(self.bits)
        for variable in written:
            version = self.new_version(variable)
            if when.guard:
                node.outputs.append(self.slots.add_like(version))
                choices = [(when.guard, node.outputs[-1]), ((), self.versions.latest(variable))]
                self.add_merge(node.op, choices, version, When())
            else:
                node.outputs.append(version)
            self.versions.record(variable, bit, version)
        return When(when.guard, (node,), when.writes | bit)

    def fold(self, op: Operation, rule: Rule, inputs: list[int]) -> list[int] | None:
        """The outputs as constants, if the inputs are and the outputs are small."""
        if rule.effect is not Effect.PURE or not inputs or not all(map(self.slots.is_constant, inputs)):
            return None
        sizes = [shapes.size_of(output.static_shape) for output in op.outputs]
        if not sizes or any(size is None or size > _LARGEST_FOLD for size in sizes):
            return None
        assert rule.kernel is not None
        try:
            with np.errstate(all="ignore"):
                values = [self.slots.constants[slot] for slot in inputs]
                results = as_results(denormals.flushed(rule.kernel, HostKernel(op), *values))
        except (OpError, ValueError, IndexError):
            return None  # the run reports it, if it ever gets there
        return [self.constant(np.asarray(x, output.dtype.numpy)) for x, output in zip(results, op.outputs)]
