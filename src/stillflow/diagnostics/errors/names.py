"""Tensor and node names that the graph does not have."""

from collections.abc import Collection

from stillflow.base.wording import listing, nearest
from stillflow.graph.advice import Advice, guess


def unknown_name(wanted: str, names: Collection[str]) -> Advice:
    if not names:
        return Advice(
            "that graph is empty.",
            "import the model first, and look the name up in the graph that it was imported into.",
        )
    name, colon, index = wanted.strip().partition(":")
    if name in names:
        return Advice(
            f"the node is called {name!r}.",
            "give the node's name, without white space or the output's index.",
        )
    if inside := [x for x in names if x.startswith(f"{name}/") and "/Initializer/" not in x]:
        return guess(
            f"{name!r} is a scope, not a node. The last node in it is {inside[-1] + colon + index!r}."
        )
    found = nearest(name, names)
    if not found:
        return Advice(
            f"no name is like it. The graph's first nodes are {listing(list(names)[:3])}.",
            "list the names with `stillflow inspect FILE`, or with graph.get_operations().",
        )
    shown = listing(repr(x + colon + index) for x in found)
    if found[0] == f"import/{name}":
        return Advice(
            f"tf.import_graph_def put its names under 'import/', so it is {shown}.",
            "use that name, or import with name=''.",
        )
    if found[0].endswith(f"/{name}"):
        return guess(f"the name lacks its scope. The graph has {shown}.", "give the whole name.")
    return guess(f"the name is not quite right. The nearest in the graph: {shown}.")
