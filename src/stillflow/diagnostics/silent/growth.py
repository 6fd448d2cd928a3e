"""A graph that grows on every pass of a loop."""

import collections
import weakref
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from stillflow.base.wording import listing
from stillflow.diagnostics.silent.warning import warn
from stillflow.graph.graph import Graph
from stillflow.graph.operation import Operation

_REPEATS = 30
# A few ops once an epoch, to set a learning rate say, do no harm until there are very many.
_RUNS_PER_PASS = 5
_MANY_OPS = 2000


@dataclass
class _Tally:
    first_run: int
    repeats: int = 0
    ops: int = 0


class Growth:
    """Belongs to a graph, since a loop may also open a new session on each pass."""

    _by_graph: ClassVar["weakref.WeakKeyDictionary[Graph, Growth]"] = weakref.WeakKeyDictionary()

    def __init__(self, version: int) -> None:
        self.version = version
        self.runs = 0
        self._tallies: dict[Hashable, _Tally] | None = {}

    @classmethod
    def of(cls, graph: Graph) -> "Growth":
        return cls._by_graph.setdefault(graph, cls(graph.version))

    def check(self, graph: Graph) -> None:
        before, self.version = self.version, graph.version
        if self._tallies is None or before == self.version:
            return
        by_line: dict[Hashable, list[Operation]] = collections.defaultdict(list)
        for op in graph.newest_operations(self.version - before):
            by_line[op.origin].append(op)
        for line, ops in by_line.items():
            # A loop that does something once for each variable or layer builds on another tensor each time.
            sources = (source for op in ops for source in [x.op for x in op.inputs] + op.control_inputs)
            base = frozenset(x.id for x in sources if x.id <= before and x.origin != line)
            tally = self._tallies.setdefault((line, base), _Tally(self.runs))
            tally.repeats += 1
            tally.ops += len(ops)
            runs = self.runs - tally.first_run + 1
            if tally.repeats >= _REPEATS and (
                runs <= _RUNS_PER_PASS * tally.repeats or tally.ops >= _MANY_OPS
            ):
                self._tallies = None
                kinds = listing([op.type for op in ops if op.type != "Const"] or ["Const"])
                warn(
                    "growth",
                    ops[0].origin,
                    f"The graph is growing: this line has added {tally.ops} ops ({kinds}) over "
                    f"the last {runs} "
                    "runs. They are never freed, and each new fetch is planned afresh.",
                    "build the op once, before the loop, and feed what changes. "
                    "graph.finalize() finds any others.",
                )
                return
