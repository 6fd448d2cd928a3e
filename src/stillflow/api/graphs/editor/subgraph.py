"""A set of ops, seen as one function from some tensors to others."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, Self

from stillflow.api.graphs.editor import select, util
from stillflow.graph.graph import Graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class SubGraphView:
    """Remapping gives a new view and leaves the graph alone. `passthrough_ts` are both inputs and outputs."""

    def __init__(self, inside_ops: Any = (), passthrough_ts: Any = ()) -> None:
        self.ops = util.make_list_of_op(inside_ops)
        tensors = util.make_list_of_t(passthrough_ts)
        self.graph = util.get_unique_graph([*self.ops, *tensors], none_if_empty=True)
        entering, leaving, between = select.compute_boundary_ts(self.ops)
        touched = {*entering, *leaving, *between}
        self.passthroughs = [x for x in tensors if x not in touched]
        self.inputs = entering + self.passthroughs
        self.outputs = leaving + self.passthroughs

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update({key: list(x) if isinstance(x, list) else x for key, x in vars(self).items()})
        return twin

    def copy(self) -> Self:
        return copy.copy(self)

    def _with(self, **changes: list[Any]) -> Self:
        twin = self.copy()
        vars(twin).update(changes)
        return twin

    def __bool__(self) -> bool:
        return self.graph is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """A `with` block only gives the view a name."""

    def remap_default(self, remove_input_map: bool = True, remove_output_map: bool = True) -> Self:
        entering, leaving, _ = select.compute_boundary_ts(self.ops)
        return self._with(
            inputs=entering + self.passthroughs if remove_input_map else list(self.inputs),
            outputs=leaving + self.passthroughs if remove_output_map else list(self.outputs),
        )

    def remap_inputs(self, new_input_indices: Iterable[int]) -> Self:
        indices = list(new_input_indices)
        if len(set(indices)) != len(indices):
            raise ValueError("An input can appear only once.")
        return self._with(inputs=[self.inputs[index] for index in indices])

    def remap_outputs(self, new_output_indices: Iterable[int]) -> Self:
        return self._with(outputs=[self.outputs[index] for index in new_output_indices])

    def remap(self, new_input_indices: Any = None, new_output_indices: Any = None) -> Self:
        view = self.copy() if new_input_indices is None else self.remap_inputs(new_input_indices)
        return view if new_output_indices is None else view.remap_outputs(new_output_indices)

    def remap_outputs_make_unique(self) -> Self:
        return self._with(outputs=list(dict.fromkeys(self.outputs)))

    def remap_outputs_to_consumers(self) -> Self:
        return self._with(outputs=[x for x in dict.fromkeys(self.outputs) for _ in x.readers])

    def remove_unused_ops(self, control_inputs: bool = True) -> Self:
        """Keeps the ops that are linked to an input or an output."""
        ops = select.get_walks_union_ops(
            self.connected_inputs, self.connected_outputs, within_ops=self.ops, control_inputs=control_inputs
        )
        return self._with(ops=list(filter(set(ops).__contains__, self.ops)))

    @property
    def connected_inputs(self) -> list[Tensor]:
        return [x for x in self.inputs if x not in self.passthroughs]

    @property
    def connected_outputs(self) -> list[Tensor]:
        return [x for x in self.outputs if x not in self.passthroughs]

    def find_op_by_name(self, op_name: str) -> Operation:
        for op in self.ops:
            if op.name == op_name:
                return op
        raise ValueError(f"The view has no op called {op_name!r}.")

    def op(self, op_id: int) -> Operation:
        return self.ops[op_id]

    def is_passthrough(self, t: Tensor) -> bool:
        return t in self.passthroughs

    def input_index(self, t: Tensor) -> int:
        return self.inputs.index(t)

    def output_index(self, t: Tensor) -> int:
        return self.outputs.index(t)

    def consumers(self) -> list[Operation]:
        members = set(self.ops)
        return [op for op in util.get_consuming_ops(self.outputs) if op not in members]

    def __str__(self) -> str:
        if not self:
            return "SubGraphView: empty"

        def section(title: str, elements: Sequence[Any]) -> str:
            rows = [f"  {x.name} *\n" if x in self.passthroughs else f"  {x.name}\n" for x in elements]
            return f"** {title}[{len(rows)}]:\n{''.join(rows)}" if rows else f"** {title}: empty\n"

        sections = section("ops", self.ops), section("inputs", self.inputs), section("outputs", self.outputs)
        return f"SubGraphView (graphid={id(self.graph)}):\n{''.join(sections)}"


def make_view(*args: Any, **kwargs: Any) -> SubGraphView:
    is_view = len(args) == 1 and isinstance(args[0], SubGraphView)
    view = args[0] if is_view else SubGraphView(*select.select_ops_and_ts(*args, **kwargs))
    if view and kwargs.get("graph") not in (None, view.graph):
        raise ValueError("The view belongs to another graph than `graph`.")
    return view


def make_view_from_scope(scope: str, graph: Graph) -> SubGraphView:
    return SubGraphView(select.get_name_scope_ops(graph, scope))
