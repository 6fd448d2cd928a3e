"""The analysis that says what follows from constants and shapes, whatever the data."""

from collections.abc import Callable, Iterable

from stillflow.graph.registry import Effect, Trait
from stillflow.runtime.ir.nodes import KernelNode, MergeNode, N, Node


def is_pure(node: Node) -> bool:
    return isinstance(node, MergeNode) or (isinstance(node, KernelNode) and node.rule.effect is Effect.PURE)


def operands(node: Node) -> list[int]:
    """The slots that decide a node's results if it runs."""
    return node.uses() if isinstance(node, MergeNode) else node.inputs


def static_nodes(
    nodes: Iterable[N],
    is_known: Callable[[int], bool],
    has_known_shape: Callable[[int], bool] = lambda slot: True,
) -> list[N]:
    """Those of `nodes` whose results follow from the known values and shapes."""
    found = []
    derived: set[int] = set()
    for node in nodes:
        follows_from_shapes = node.has(Trait.READS_SHAPE) and all(map(has_known_shape, node.inputs))
        if follows_from_shapes or (
            is_pure(node) and all(s in derived or is_known(s) for s in operands(node))
        ):
            found.append(node)
            derived.update(node.outputs)
    return found
