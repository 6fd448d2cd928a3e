"""networkx 1.11 to 2.3."""

import pickle
from collections.abc import Callable, Iterator
from typing import Any

import networkx as nx
import numpy as np

node, edge = property(lambda graph: graph.nodes), property(lambda graph: graph.adj)


def _as_sparse_matrix(function: Any) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        """For a sparse matrix `*` is the matrix product, and a sum keeps both axes. For an array, not."""
        import scipy.sparse

        array = function(*arguments, **options)
        return getattr(scipy.sparse, f"{array.format}_matrix")(array)

    return call


adjacency_matrix = _as_sparse_matrix(
    lambda G, nodelist=None, weight="weight", **more: nx.adjacency_matrix(G, nodelist, weight=weight, **more)
)
laplacian_matrix = _as_sparse_matrix(nx.laplacian_matrix)
normalized_laplacian_matrix = _as_sparse_matrix(nx.normalized_laplacian_matrix)
# Looked up late, since releases before 2.7 need the other shims and lack this function.
to_scipy_sparse_matrix = _as_sparse_matrix(
    lambda *arguments, **options: nx.to_scipy_sparse_array(*arguments, **options)
)


def to_numpy_matrix(*arguments: Any, **options: Any) -> Any:
    return np.asmatrix(nx.to_numpy_array(*arguments, **options))


def connected_component_subgraphs(G: Any, copy: bool = True) -> Iterator[Any]:
    parts = map(G.subgraph, nx.connected_components(G))
    return (part.copy() if copy else part for part in parts)


@nx.utils.open_file(0, mode="rb")
def read_gpickle(path: Any) -> Any:
    """This is `pickle.load` by another name, as it always was."""
    return pickle.load(path)


@nx.utils.open_file(1, mode="wb")
def write_gpickle(G: Any, path: Any, protocol: int = pickle.HIGHEST_PROTOCOL) -> None:
    pickle.dump(G, path, protocol)


def _iterating(name: str) -> Callable[..., Iterator[Any]]:
    return lambda graph, *arguments, **options: iter(getattr(graph, name)(*arguments, **options))


adjacency_iter, degree_iter, edges_iter, neighbors_iter, nodes_iter = map(
    _iterating, ["adjacency", "degree", "edges", "neighbors", "nodes"]
)
in_degree_iter, in_edges_iter, predecessors_iter = map(_iterating, ["in_degree", "in_edges", "predecessors"])
out_degree_iter, out_edges_iter, successors_iter = map(_iterating, ["out_degree", "out_edges", "successors"])


def _method(function: Any, convert: Callable[[Any], Any] = lambda found: found) -> Callable[..., Any]:
    return lambda graph, *arguments, **options: convert(function(graph, *arguments, **options))


add_cycle, add_path, add_star = map(_method, (nx.add_cycle, nx.add_path, nx.add_star))
number_of_selfloops = _method(nx.number_of_selfloops)
nodes_with_selfloops, selfloop_edges = (
    _method(each, list) for each in (nx.nodes_with_selfloops, nx.selfloop_edges)
)
