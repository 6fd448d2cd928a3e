"""Reading the editor's arguments, naming its placeholders, and finding who waits for an op."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stillflow.api.placeholders import placeholder
from stillflow.graph.graph import Graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

_PREFIX = "geph"


def is_iterable(obj: Any) -> bool:
    return isinstance(obj, Iterable) and not hasattr(obj, "dtype")


def concatenate_unique(la: list[Any], lb: Iterable[Any]) -> list[Any]:
    """Extends `la` by what it lacks of `lb`."""
    present = set(la)
    la.extend(item for item in dict.fromkeys(lb) if item not in present)
    return la


def flatten_tree(tree: Any, leaves: list[Any] | None = None) -> list[Any]:
    leaves = [] if leaves is None else leaves
    transform_tree(tree, leaves.append)
    return leaves


def transform_tree(tree: Any, fn: Callable[[Any], Any], iterable_type: type = tuple) -> Any:
    if isinstance(tree, str) or not is_iterable(tree):
        return fn(tree)
    if isinstance(tree, Mapping):
        kind: Any = type(tree)
        return kind((key, transform_tree(child, fn)) for key, child in tree.items())
    children = [transform_tree(child, fn) for child in tree]
    if hasattr(tree, "_fields"):
        return type(tree)(*children)
    return (type(tree) if isinstance(tree, (list, tuple)) else iterable_type)(children)


def check_graphs(*args: Any) -> None:
    if len({arg.graph for arg in args} - {None}) > 1:
        raise ValueError("The arguments do not all belong to one graph.")


def get_unique_graph(tops: Any, check_types: Any = None, none_if_empty: bool = False) -> Any:
    if isinstance(tops, Graph):
        return tops
    if not is_iterable(tops):
        raise TypeError(f"Expected a graph, or a list of its elements, not {type(tops).__name__}.")
    elements = list(tops)
    kinds = tuple(flatten_tree(check_types or (Operation, Tensor)))
    for element in elements:
        if not isinstance(element, kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"Expected a {wanted}, not {type(element).__name__}.")
    check_graphs(*elements)
    if not elements and not none_if_empty:
        raise ValueError("An empty list does not say which graph is meant.")
    return elements[0].graph if elements else None


def get_tensors(graph: Graph) -> list[Tensor]:
    if not isinstance(graph, Graph):
        raise TypeError(f"Expected a graph, not {type(graph).__name__}.")
    return [output for op in graph.get_operations() for output in op.outputs]


def _listed(given: Any, kind: type, check_graph: bool, allow_graph: bool, skips_others: bool) -> list[Any]:
    if isinstance(given, Graph):
        if not allow_graph:
            raise TypeError(f"Expected a list of {kind.__name__}s, not a whole graph.")
        return given.get_operations() if kind is Operation else get_tensors(given)
    elements = list(given) if is_iterable(given) else [given]
    if check_graph:
        get_unique_graph(elements, None if skips_others else kind, none_if_empty=True)
    return [element for element in elements if isinstance(element, kind)]


def make_list_of_op(
    ops: Any, check_graph: bool = True, allow_graph: bool = True, ignore_ts: bool = False
) -> list[Operation]:
    return _listed(ops, Operation, check_graph, allow_graph, ignore_ts)


def make_list_of_t(
    ts: Any, check_graph: bool = True, allow_graph: bool = True, ignore_ops: bool = False
) -> list[Tensor]:
    return _listed(ts, Tensor, check_graph, allow_graph, ignore_ops)


def get_generating_ops(ts: Any) -> list[Operation]:
    return [tensor.op for tensor in make_list_of_t(ts, allow_graph=False)]


def get_consuming_ops(ts: Any) -> list[Operation]:
    tensors = make_list_of_t(ts, allow_graph=False)
    return list(dict.fromkeys(op for tensor in tensors for op in tensor.readers))


class ControlOutputs:
    """For each op, those that have it as a control input."""

    def __init__(self, graph: Graph) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"Expected a graph, not {type(graph).__name__}.")
        self.graph = graph
        self._followers: dict[Operation, list[Operation]] = {}
        self._as_of: tuple[int, int] | None = None
        self.update()

    def update(self) -> "ControlOutputs":
        now = self.graph.version, len(self.graph.edits)
        if now != self._as_of:
            self._as_of, self._followers = now, {}
            for op in self.graph.get_operations():
                for control in op.control_inputs:
                    self._followers.setdefault(control, []).append(op)
        return self

    def get_all(self) -> dict[Operation, list[Operation]]:
        return self._followers

    def get(self, op: Operation) -> Any:
        return self._followers.get(op, ())


def scope_finalize(scope: str) -> str:
    return scope if not scope or scope.endswith("/") else f"{scope}/"


def scope_dirname(scope: str) -> str:
    return scope[: scope.rfind("/") + 1]


def scope_basename(scope: str) -> str:
    return scope.rpartition("/")[2]


def placeholder_name(t: Tensor | None = None, scope: str | None = None, prefix: str = _PREFIX) -> str:
    if t is None:
        return scope_finalize(scope or "") + prefix
    if not isinstance(t, Tensor):
        raise TypeError(f"Expected a Tensor, not {type(t).__name__}.")
    name = scope_basename(t.op.name)
    if not name.startswith(f"{prefix}__"):
        name = f"{prefix}__{name}_{t.value_index}"
    return (scope_dirname(t.op.name) if scope is None else scope_finalize(scope)) + name


def make_placeholder_from_tensor(t: Tensor, scope: str | None = None, prefix: str = _PREFIX) -> Tensor:
    return placeholder(t.dtype.base_dtype, t.shape, placeholder_name(t, scope, prefix))


def make_placeholder_from_dtype_and_shape(
    dtype: Any, shape: Any = None, scope: str | None = None, prefix: str = _PREFIX
) -> Tensor:
    return placeholder(dtype, shape, placeholder_name(None, scope, prefix))


def get_predefined_collection_names() -> list[str]:
    return [value for name, value in sorted(vars(GraphKeys).items()) if name.isupper()]


def find_corresponding_elem(target: Any, dst_graph: Graph, dst_scope: str = "", src_scope: str = "") -> Any:
    source = scope_finalize(src_scope)
    if not target.name.startswith(source):
        raise ValueError(f"{target.name} is not in the scope {source}.")
    name = scope_finalize(dst_scope) + target.name.removeprefix(source)
    if isinstance(target, (Tensor, Operation)):
        return dst_graph.as_graph_element(name)
    for key in (GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES):
        for variable in dst_graph.get_collection(key):
            if variable.name == name:
                return variable
    raise KeyError(f"The graph has no variable called {name!r}.")


def find_corresponding(targets: Any, dst_graph: Graph, dst_scope: str = "", src_scope: str = "") -> Any:
    return transform_tree(targets, lambda x: find_corresponding_elem(x, dst_graph, dst_scope, src_scope))
