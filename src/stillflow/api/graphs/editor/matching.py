"""Finds the places in a graph that look like a pattern of op types."""

import abc
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stillflow.graph.graph import Graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class MatchResult:
    """The op and tensor that each part of a pattern stood for."""

    def __init__(self) -> None:
        self._found: dict[Any, tuple[Operation, Tensor | None]] = {}

    def add(self, pattern: "OpTypePattern", op: Operation, tensor: Tensor | None) -> None:
        self._found[pattern] = op, tensor
        if pattern.name is not None:
            self._found[pattern.name] = op, tensor

    def get_op(self, pattern_or_name: Any) -> Operation | None:
        return self._found.get(pattern_or_name, (None, None))[0]

    def get_tensor(self, pattern_or_name: Any) -> Tensor | None:
        return self._found.get(pattern_or_name, (None, None))[1]

    def merge_from(self, other_match_result: "MatchResult") -> None:
        self._found |= other_match_result._found


class Pattern(abc.ABC):
    @abc.abstractmethod
    def match(self, op: Operation, tensor: Tensor | None) -> MatchResult | None:
        """`tensor` is the output of `op` through which it was reached."""


class OpTypePattern(Pattern):
    """`op_type` is a type, several joined by "|", or "*" for any."""

    def __init__(
        self, op_type: str, name: str | None = None, inputs: Any = None, ordered_inputs: bool = True
    ) -> None:
        self.name, self._types, self._is_ordered = name, op_type.split("|"), ordered_inputs
        self._inputs = [x if isinstance(x, Pattern) else OpTypePattern(x) for x in inputs or ()]

    def match(self, op: Operation, tensor: Tensor | None) -> MatchResult | None:
        if ("*" not in self._types and op.type not in self._types) or len(self._inputs) not in (
            0,
            len(op.inputs),
        ):
            return None
        for patterns in [self._inputs] if self._is_ordered else itertools.permutations(self._inputs):
            result = MatchResult()
            for pattern, source in zip(patterns, op.inputs):
                if (part := pattern.match(source.op, source)) is None:
                    break
                result.merge_from(part)
            else:
                result.add(self, op, tensor)
                return result
        return None


class OneofPattern(Pattern):
    def __init__(self, sub_patterns: Sequence[Pattern]) -> None:
        self._choices = sub_patterns

    def match(self, op: Operation, tensor: Tensor | None) -> MatchResult | None:
        return next(filter(None, (choice.match(op, tensor) for choice in self._choices)), None)


class GraphMatcher:
    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern

    def match_op(self, op: Operation) -> MatchResult | None:
        return self._pattern.match(op, None)

    def match_ops(self, ops: Iterable[Operation]) -> Iterator[MatchResult]:
        return filter(None, map(self.match_op, ops))

    def match_graph(self, graph: Graph) -> Iterator[MatchResult]:
        return self.match_ops(graph.get_operations())
