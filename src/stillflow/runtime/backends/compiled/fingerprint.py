"""A digest of everything that tracing a segment can depend on, the same in every process.

It walks objects field by field, so a new field counts without being listed here. What it cannot
describe, such as a kernel from outside this package, leaves the segment without a digest.
"""

import hashlib
import pickle
import types
from collections.abc import Collection
from typing import Any

from stillflow.graph.inference import constant_elements
from stillflow.graph.operation import Operation
from stillflow.graph.registry import RULES, Effect, Rule
from stillflow.runtime.execution.boundary import Boundary
from stillflow.runtime.ir.nodes import Node, every_node
from stillflow.runtime.state.session import Stored

# Code from these is pinned by the versions and the digest of our sources in the cache's own key.
_PINNED = frozenset({"stillflow", "numpy", "ml_dtypes", "builtins", "functools", "copyreg", "_operator"})


def _traced_attrs(op: Operation, attrs: dict[str, Any]) -> list[tuple[str, Any]]:
    """Seeds only start an op's stream, which is an argument. Keras draws new ones in each process."""
    is_random = op.type in RULES and RULES[op.type].effect is Effect.RANDOM
    return sorted(item for item in attrs.items() if not (is_random and item[0] in ("seed", "seed2")))


def _describe_op(op: Operation) -> Any:
    tensors = [[(x.dtype.name, x.static_shape) for x in side] for side in (op.inputs, op.outputs)]
    # The one kernel that looks further up the graph than its own op.
    start = constant_elements(op.inputs[1]) if op.type == "Slice" else None
    # A TensorArray keeps its op's name. No other compiled result holds one.
    name = op.name if op.type.startswith("TensorArray") else None
    return op.type, name, _traced_attrs(op, op.attrs), tensors, start


def _describe_node(node: Node) -> Any:
    fields: dict[str, Any] = vars(node) | {"after": None}
    if "attrs" in fields:
        fields["attrs"] = (
            None if fields["attrs"] is node.op.attrs else _traced_attrs(node.op, fields["attrs"])
        )
    return type(node).__name__, fields


def _describe_function(function: types.FunctionType) -> Any:
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    code = function.__code__
    literals = [x for x in code.co_consts if not isinstance(x, (types.CodeType, frozenset))]
    place = function.__module__, code.co_qualname, code.co_firstlineno, code.co_code, code.co_names, literals
    return place, cells, function.__defaults__, function.__kwdefaults__


class _Digester(pickle.Pickler):
    def __init__(self, seen: dict[Any, Any]) -> None:
        self._hash = hashlib.sha256()
        super().__init__(types.SimpleNamespace(write=self._hash.update), protocol=5)
        self.fast = True  # no memo: whether equal values are one object must not matter
        self._seen = seen

    def digest(self, value: Any) -> bytes:
        self.dump(value)
        return self._hash.digest()

    def _once(self, value: Any, describe: Any) -> bytes:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, _Digester(self._seen).digest(describe(value))
        return self._seen[id(value)][1]

    def reducer_override(self, value: Any) -> Any:
        if value is tuple:
            return NotImplemented
        if isinstance(value, Node):
            described = _describe_node(value)
        elif isinstance(value, Operation):
            described = _describe_op(value)
        elif isinstance(value, Stored):
            number = self._seen.setdefault(value, len(self._seen))
            described = number, value.is_stream or value.op.attrs["dtype"].name
        elif isinstance(value, Rule):
            described = self._once(value, lambda rule: [getattr(rule, name) for name in rule.__slots__])
        elif callable(value) and str(getattr(value, "__module__", "numpy")).partition(".")[0] not in _PINNED:
            raise pickle.PicklingError(f"{value!r} may change without our knowing")
        elif isinstance(value, types.FunctionType):
            described = self._once(value, _describe_function)
        else:
            return NotImplemented
        return tuple, ((described,),)


def digest_of(value: Any) -> bytes | None:
    try:
        return _Digester({}).digest(value)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RecursionError):
        return None


def segment_digest(boundary: Boundary, passed_constants: Collection[int], signature: Any) -> bytes | None:
    """`passed_constants` are arguments of the compiled code, so their values do not matter."""
    slots = boundary.slots
    used = sorted({slot for node in every_node(boundary.nodes) for slot in node.uses() + node.outputs})
    facts = [
        (
            slot,
            slots.dtypes[slot].name,
            slots.shapes[slot],
            None if slot in passed_constants else slots.constants[slot],
            slots.variables.get(slot),
        )
        for slot in used
    ]
    return digest_of((vars(boundary) | {"slots": facts}, signature))
