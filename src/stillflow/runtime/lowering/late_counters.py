"""Drops the waits of a loop for its own results.

Under `control_dependencies([loss])`, TensorFlow makes a gradient's counter wait for the very loop that it
counts, and lets that part of the loop run late. Here a loop runs whole, and once.
"""

from collections import defaultdict
from collections.abc import Container, Hashable
from typing import Any

from stillflow.graph.flow.kinds import ENTER, EXIT
from stillflow.graph.operation import Operation


def _only_waited_for(op: Operation, needed: Container[Operation]) -> list[Operation]:
    """`op` and the ops that pass its value on, or none if anything needs the value itself."""
    copies = [op]
    for copy in copies:
        readers = [reader for reader in copy.outputs[0].consumers() if reader in needed]
        if any(reader.type not in ("Identity", *ENTER) for reader in readers):
            return []
        copies += readers
    return copies


def free_late_counters(sources: dict[Operation, list[Operation]], frames: dict[Operation, Any]) -> None:
    enters = defaultdict(list)
    for op in sources:
        if op.type in ENTER:
            enters[frames[op]].append(op)

    def follows(op: Operation, loop: Hashable) -> bool:
        seen, pending = {op}, [op]
        while pending:
            if (is_exit := (current := pending.pop()).type in EXIT) and frames[current] is loop:
                return True
            pending += (unseen := set(enters[frames[current]] if is_exit else sources[current]) - seen)
            seen |= unseen
        return False

    dropped: set[Operation] = set()
    for loop, its_enters in enters.items():
        for enter in its_enters:
            if (start := enter.inputs[0].op) not in sources:
                continue
            if start.type == "Const":
                sources[start] = [op for op in sources[start] if not follows(op, loop)]
            elif (copies := _only_waited_for(enter, sources)) and follows(start, loop):
                dropped.update(copies)
    for op in dropped:
        del sources[op], frames[op]
    if dropped:
        sources.update({op: [x for x in found if x not in dropped] for op, found in sources.items()})
