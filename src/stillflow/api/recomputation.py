"""Gradients that build part of the forward pass again, so that its values need not be kept.

The part ends in an IdentityN of its results and its sources. That node's gradient copies the ops between
the two, so the program's function is called once, and a random op gives both passes the same numbers.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from stillflow.api.gradients import gradients
from stillflow.base import nest
from stillflow.graph.basics import sum_gradients
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.operation import Operation
from stillflow.graph.registry import RULES, Effect, gradient
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import oldest_first

_RECOMPUTED, _REVERSIBLE = "RecomputedForGradient", "ReversedForGradient"


def _is_real(x: Any) -> bool:
    return isinstance(x, Tensor) and (x.dtype.is_floating or x.dtype.is_complex)


def _is_repeatable(op: Operation) -> bool:
    """Branches, loops and ops with state are not: their results are kept, and have ordinary gradients."""
    rule = RULES.get(op.type)
    if rule is None or rule.effect is not Effect.PURE or op.op_def.is_stateful:
        return False
    if not op.inputs or any(x.dtype.is_ref for x in op.inputs):
        return False
    return op.context is op.graph.scope.flow and (rule.kernel is not None or op.type == "Identity")


def _behind(
    results: Sequence[Tensor], is_source: Callable[[Tensor], bool]
) -> tuple[list[Operation], list[Tensor]]:
    """The ops between `results` and the nearest sources, in order, and those sources."""
    ops: dict[Operation, list[Tensor]] = {}
    sources: dict[Tensor, None] = {}
    pending = list(results)
    while pending:
        tensor = pending.pop()
        if is_source(tensor):
            sources[tensor] = None
        elif tensor.op not in ops and tensor.op.inputs:
            ops[tensor.op] = list(filter(_is_real, tensor.op.inputs))
            pending += ops[tensor.op]
    ordered = oldest_first({op: [x.op for x in inputs if x.op in ops] for op, inputs in ops.items()})
    return ordered, list(sources)


def _sources(results: Sequence[Tensor], version: int) -> list[Tensor]:
    """What `results` come from, apart from the repeatable ops made since the graph had this version."""

    def is_source(x: Tensor) -> bool:
        return x.op.id <= version or not (x.op.type == "Const" or _is_repeatable(x.op))

    return _behind(results, is_source)[1]


def _ending(kind: str, count: int, tensors: Sequence[Tensor]) -> list[Tensor]:
    outputs = raw.IdentityN(list(tensors))
    outputs[0].op.attrs.update(_gradient_op_type=kind, _count=count)
    return outputs


def _barrier(*groups: Sequence[Tensor]) -> list[list[Tensor]]:
    """The same values, once all are there. A compiler cannot tell that they are the same."""
    outputs = raw.IdentityN([x for group in groups for x in group], name="barrier")
    outputs[0].op.attrs["_barrier"] = True
    remaining = iter(outputs)
    return [[next(remaining) for _ in group] for group in groups]


def _repeated(ops: Sequence[Operation], given: dict[Tensor, Tensor]) -> dict[Tensor, Tensor]:
    """The copies of the outputs of `ops`, computed from the stand-ins in `given`."""
    copies = dict(given)
    for op in ops:
        inputs = [copies.get(x, x) for x in op.inputs]
        made = get_default_graph().build_node(op.name, op.signature, inputs, dict(op.attrs))
        made.device, made.origin = op.device, op.origin
        for original, output in zip(op.outputs, made.outputs):
            output.set_shape(original.shape)
            copies.setdefault(original, output)
    return copies


def recomputed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """What the call gives, with a gradient that computes it again."""
    version = get_default_graph().version
    returned = function(*args, **kwargs)
    leaves = nest.flatten(returned)
    results = list(dict.fromkeys(filter(_is_real, leaves)))
    if not (sources := _sources(results, version)):
        return returned
    ends = dict(zip(results, _ending(_RECOMPUTED, len(results), results + sources)))
    return nest.pack_sequence_as(returned, [ends[x] if _is_real(x) else x for x in leaves])


@gradient(_RECOMPUTED)
def _recomputing_gradient(op: Operation, *grads: Any) -> list[Any]:
    count = op.attrs["_count"]
    results, listed = op.inputs[:count], op.inputs[count:]
    ops, sources = _behind(results, set(listed).__contains__)
    incoming, stand_ins = _barrier(list(map(convert_to_tensor, grads[:count])), sources)
    copies = _repeated(ops, dict(zip(sources, stand_ins)))
    found = dict(zip(sources, gradients([copies.get(x, x) for x in results], stand_ins, incoming)))
    return [None] * count + [found.get(x) for x in listed]


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(f)(lambda *args, **kwargs: recomputed(f, *args, **kwargs))


def reversible(first: Tensor, second: Tensor, halves: Collection[Callable[[Tensor], Any]]) -> list[Tensor]:
    """Adds each function of one tensor to the other, in turn. The gradient subtracts them again."""
    starts, others = [first, second], []
    for half in halves:
        version = get_default_graph().version
        added = convert_to_tensor(half(second), first.dtype.base_dtype)
        others += [x for x in _sources([added], version) if x is not second]
        first, second = second, raw.AddV2(first, added, name="add")
    if not halves:
        return starts
    return _ending(_REVERSIBLE, len(halves), [first, second, *starts, *dict.fromkeys(others)])[:2]


@gradient(_REVERSIBLE)
def _reversing_gradient(op: Operation, *grads: Any) -> list[Any]:
    (argument, total), listed = op.inputs[:2], op.inputs[4:]
    values, slopes = op.inputs[:2], list(map(convert_to_tensor, grads[:2]))
    parts: dict[Tensor, list[Any]] = {x: [] for x in listed}
    earlier: list[Tensor] = []
    for _ in range(op.attrs["_count"]):
        addend, added = total.op.inputs
        ops, sources = _behind([added], {argument, *listed}.__contains__)
        others = [x for x in sources if x is not argument]
        # Waiting for the last half's gradients lets its activations go before this one's are made.
        values, slopes, stand_ins, _ = _barrier(values, slopes, others, earlier)
        copies = _repeated(ops, dict(zip([argument, *others], [values[0], *stand_ins])))
        restored = values[1] - copies.get(added, added)
        own, *rest = gradients(restored, [values[0], *stand_ins], -slopes[1])
        for source, grad in zip(others, rest):
            parts[source] += [] if grad is None else [grad]
        earlier = [grad for grad in rest if isinstance(grad, Tensor)]
        values, slopes = [restored, values[0]], [slopes[1], slopes[0] if own is None else slopes[0] + own]
        argument, total = addend, argument
    return [None, None, *slopes, *(sum_gradients(found) if found else None for found in parts.values())]
