"""Carries a stage to its task: its nodes by pickle, with ops, kernels and variables by description."""

import copy
import dataclasses
import io
import itertools
import pickle
from collections.abc import Callable
from typing import Any

from stillflow.base import dtypes, protos
from stillflow.graph.functions import read_library
from stillflow.graph.graph import Graph
from stillflow.graph.node_defs import read_attrs
from stillflow.graph.operation import Operation
from stillflow.graph.registry import RULES, Rule
from stillflow.graph.tensor import Tensor
from stillflow.runtime.cluster.stages import PULL, Stage
from stillflow.runtime.ir.nodes import COPY, KernelNode, LoopNode, Node, every_node
from stillflow.runtime.state.session import State
from stillflow.runtime.state.variables import Stored, VariableStore


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, reference: Callable[[Any], Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._reference = reference

    def persistent_id(self, item: Any) -> Any:
        return self._reference(item)


class _Unpickler(pickle.Unpickler):
    def __init__(self, packed: bytes, resolve: Callable[..., Any]) -> None:
        super().__init__(io.BytesIO(packed))
        self._resolve = resolve

    def persistent_load(self, reference: Any) -> Any:
        return self._resolve(*reference)


def _rules() -> dict[str, Rule]:
    return RULES | {"a copy": COPY, "a pull": PULL}


def _standalone(stage: Stage) -> Stage:
    """The stage without what it only shares with the rest of its plan."""
    copies: dict[Node, Node] = {}
    for node in stage.nodes:
        copies[node] = dataclasses.replace(node, after=tuple(copies[x] for x in node.after if x in copies))
    inner = list(every_node(stage.nodes))
    used = {slot for node in inner for slot in node.uses() + node.outputs}
    used.update(entry.current for node in inner if isinstance(node, LoopNode) for entry in node.carried)
    slots = copy.copy(stage.slots)
    slots.constants = [value if slot in used else None for slot, value in enumerate(slots.constants)]
    slots.variables = {slot: variable for slot, variable in slots.variables.items() if slot in used}
    return dataclasses.replace(stage, nodes=list(copies.values()), slots=slots)


class Packer:
    """A session's side. It numbers ops and variables, so that each is the same object in every stage."""

    def __init__(self) -> None:
        self._numbers: dict[Operation | Stored, int] = {}
        self._counter = itertools.count()
        self._ops: dict[int, Operation] = {}
        self._rules = {
            id(x): (name, x is rule) for name, rule in _rules().items() for x in (rule, rule.kernel)
        }
        del self._rules[id(None)]

    def op(self, number: int | None) -> Operation | None:
        return None if number is None else self._ops[number]

    def _number(self, item: Operation | Stored) -> int:
        return self._numbers.setdefault(item, next(self._counter))

    def _describe(self, op: Operation) -> tuple[Any, ...]:
        """Shape rules look through a handle to the op that made it, but at other inputs only as types."""
        self._ops[self._number(op)] = op
        inputs = [
            (x.op, x.value_index)
            if x.dtype is dtypes.resource or x.dtype.is_ref
            else (x.dtype, x.static_shape)
            for x in op.inputs
        ]
        library = protos.FunctionDefLibrary()
        if "func" in op.signature.attr_types.values():
            for function in op.graph.functions.values():
                function.add_to_library(library)
        shapes = [output.static_shape for output in op.outputs]
        return op.node_def.SerializeToString(), library.SerializeToString(), inputs, shapes

    def pack(self, stage: Stage) -> bytes:
        attrs = {id(x.attrs): x.op for x in every_node(stage.nodes) if isinstance(x, KernelNode)}
        held = set(stage.stored.values())
        described: set[Operation] = set()

        def reference(item: Any) -> tuple[Any, ...] | None:
            if isinstance(item, Operation):
                is_new = item not in described
                described.add(item)
                return "op", self._number(item), self._describe(item) if is_new else None
            if isinstance(item, Stored):
                return "variable", self._number(item), item.op, item.is_stream, item in held
            if id(item) in attrs:
                return "attrs", attrs[id(item)]
            return ("rule", *self._rules[id(item)]) if id(item) in self._rules else None

        _Pickler(file := io.BytesIO(), reference).dump(_standalone(stage))
        return file.getvalue()


class Unpacker:
    """A task's side, for one session."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._graph = Graph()
        self._rules = _rules()
        self._variables: dict[tuple[int, bool], Stored] = {}
        self._ops: dict[int, Operation] = {}
        self.numbers: dict[Operation, int] = {}

    def unpack(self, packed: bytes) -> Stage:
        return _Unpickler(packed, self._resolve).load()

    def _resolve(self, kind: str, *details: Any) -> Any:
        makers: dict[str, Any] = {"op": self._op, "variable": self._variable, "rule": self._rule}
        return details[0].attrs if kind == "attrs" else makers[kind](*details)

    def _rule(self, name: str, is_whole: bool) -> Any:
        return self._rules[name] if is_whole else self._rules[name].kernel

    def _variable(self, number: int, op: Operation, is_stream: bool, is_held: bool) -> Stored:
        """Of another task's variable, a stage only needs to know what it is."""
        if (number, is_held) not in self._variables:
            if not is_held:
                stored = Stored(op, VariableStore(), is_stream)
            else:
                stored = self._state.stream(op, (number,)) if is_stream else self._state.variable(op)
            self._variables[number, is_held] = stored
        return self._variables[number, is_held]

    def _input(self, source: Any, detail: Any) -> Tensor:
        if isinstance(source, Operation):
            return source.outputs[detail]
        signature, attrs = self._graph.signature("Placeholder"), {"dtype": source, "shape": detail}
        (tensor,) = Operation(self._graph, "input", signature, [], attrs, (), None).outputs
        tensor.static_shape = detail
        return tensor

    def _op(self, number: int, description: Any) -> Operation:
        if number not in self._ops:
            node_bytes, library, inputs, shapes = description
            graph, node = self._graph, protos.NodeDef.FromString(node_bytes)
            graph.functions.update(read_library(graph, protos.FunctionDefLibrary.FromString(library)))
            signature = graph.signature(node.op)
            tensors = [self._input(*each) for each in inputs]
            op = Operation(graph, node.name, signature, tensors, read_attrs(node, signature), (), None)
            op.device = node.device
            for output, shape in zip(op.outputs, shapes):
                output.static_shape = shape
            self._ops[number], self.numbers[op] = op, number
        return self._ops[number]
