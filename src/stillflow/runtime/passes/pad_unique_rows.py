"""Keeps a sparse update compiled: the Unique that sums repeated rows gets an output of steady size."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from stillflow.base import dtypes
from stillflow.graph.kernel import Array, padded_length
from stillflow.runtime.ir.nodes import KernelNode, Node, Slots
from stillflow.runtime.ir.variable_access import VariableKernel

_ROW_WISE = frozenset(
    {"Add", "AddV2", "Sub", "Mul", "RealDiv", "Neg", "Square", "Sqrt", "Rsqrt", "Abs", "Maximum"}
)


def _sorted_unique(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorting values that carry their positions in their low bits is several times faster than argsort."""
    bits = x.size.bit_length()
    if not x.size or x.min() < 0 or int(x.max()).bit_length() + bits > 63:
        return np.unique(x, return_inverse=True)
    keys = np.sort(x.astype(np.int64, copy=False) << bits | np.arange(x.size))
    ordered, positions = keys >> bits, np.zeros(x.size, np.int32)
    is_new = ordered[1:] != ordered[:-1]
    positions[keys[1:] & (1 << bits) - 1] = is_new.cumsum(dtype=np.int32)
    return np.concatenate([ordered[:1], ordered[1:].compress(is_new)], dtype=x.dtype), positions


def _padded_unique(k: Any, x: Array) -> tuple[Array, Array, Array]:
    """Unique values, each input's position among them, and which of the values are not padding."""
    if not k.traced or not x.size:
        values, positions = _sorted_unique(x if x.size else np.zeros(0, x.dtype))
        length = min(padded_length(len(values)), x.size)
        return np.resize(values, length), positions, np.arange(length) < len(values)
    values, positions = k.xp.unique(x, return_inverse=True, size=x.size, fill_value=x[0])
    return values, positions, k.xp.arange(x.size) <= positions.max()


def _row_writers(
    unique: KernelNode, users: dict[int, list[Node]], needed: Collection[int], slots: Slots
) -> list[KernelNode]:
    """The sparse updates that `unique` feeds, if nothing else could tell that it was padded."""
    rows, positions = unique.outputs
    writers: dict[KernelNode, None] = {}
    aligned, counts = {rows, positions}, set()
    pending = [rows, positions]
    while pending:
        if (slot := pending.pop()) in needed:
            return []
        for node in users[slot]:
            if not isinstance(node, KernelNode):
                return []
            kind, inputs = node.op.type, node.inputs
            if (
                "Nd" not in kind
                and ("Scatter" in kind or "SparseApply" in kind)
                and node.variables
                and rows in inputs
            ):
                writers[node] = None
                continue
            if (kind == "Shape" and slot == rows) or (kind == "StridedSlice" and slot in counts):
                counts.add(node.outputs[0])
            elif (
                (kind == "UnsortedSegmentSum" and inputs[1] == positions and inputs[0] not in aligned)
                or (kind in ("Gather", "ResourceGather", "GatherV2") and _gathers_rows(node, rows, slots))
                or (kind in _ROW_WISE and slot not in {rows, positions, *counts})
            ):
                aligned.add(node.outputs[0])
            else:
                return []
            pending.append(node.outputs[0])
    followed = {node for slot in aligned for node in users[slot] if node.op.type in _ROW_WISE}
    if any(slot not in aligned and slots.shapes[slot] != () for node in followed for slot in node.inputs):
        return []
    sums = [node for node in users[positions] if node.inputs[-1] in counts]
    updates = [slot for node in writers for at, slot in enumerate(node.inputs) if at not in node.variables]
    fits = len(sums) == len(users[positions]) and all(s in aligned or slots.shapes[s] == () for s in updates)
    return list(writers) if fits else []


def _gathers_rows(node: KernelNode, rows: int, slots: Slots) -> bool:
    axes = [slots.constants[slot] for slot in node.inputs[2:]]
    return node.inputs[1] == rows and all(axis == 0 for axis in axes) and not node.op.attrs.get("batch_dims")


def _follows_from_variables(slot: int, producers: dict[int, Node], slots: Slots) -> bool:
    seen, pending = set(), [slot]
    while pending:
        if (slot := pending.pop()) not in seen and slot in producers and not producers[slot].host_reason:
            pending += producers[slot].uses()
        seen.add(slot)
    return not seen.isdisjoint(slots.variables)


def pad_unique_rows(nodes: list[Node], needed: Collection[int], slots: Slots) -> None:
    producers = {slot: node for node in nodes for slot in node.outputs}
    users = defaultdict(list)
    for node in nodes:
        for slot in set(node.uses()):
            users[slot].append(node)
    for node in nodes:
        if not isinstance(node, KernelNode) or node.op.type != "Unique":
            continue
        if not slots.dtypes[node.inputs[0]].is_integer or not (
            writers := _row_writers(node, users, needed, slots)
        ):
            continue
        node.kernel = _padded_unique
        # NumPy sorts faster than XLA and pads less, but must not cut a step in two.
        if _follows_from_variables(node.inputs[0], producers, slots):
            node.host_reason = ""
        node.rule = dataclasses.replace(node.rule, host=False)
        node.outputs.append(slots.add(dtypes.bool, (None,)))
        for writer in writers:
            assert isinstance(writer.kernel, VariableKernel)
            writer.kernel.takes_row_mask = True
            writer.inputs.append(node.outputs[-1])
            writer.attrs = writer.op.attrs | {"_unique_rows": True}
