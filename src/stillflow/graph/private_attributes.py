"""The attributes with an underscore that libraries use on 1.15's graphs, ops and tensors."""

import contextlib
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stillflow.base.device_spec import DeviceSpec
from stillflow.graph import attrs as attr_values


class view:
    """Gives what `read` does. Unlike a property, it lets a program put its own value on the object."""

    def __init__(self, read: str | Callable[[Any], Any]) -> None:
        self._read = operator.attrgetter(read) if isinstance(read, str) else read

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else self._read(instance)


def second_name(path: str) -> Any:
    """Reads and writes the attribute at `path`."""
    *owners, name = path.split(".")

    def write(instance: Any, value: Any) -> None:
        for owner in owners:
            instance = getattr(instance, owner)
        setattr(instance, name, value)

    return property(operator.attrgetter(path), write)


class TensorPrivates:
    _op, _value_index, _dtype, _name = view("op"), view("value_index"), view("dtype"), view("name")
    _shape, _consumers = view("shape"), view("readers")
    _id = view(id)

    def _shape_tuple(self: Any) -> tuple[int | None, ...] | None:
        return self.static_shape

    def _shape_as_list(self: Any) -> list[int | None] | None:
        return None if self.static_shape is None else list(self.static_shape)

    def _rank(self: Any) -> int | None:
        return None if self.static_shape is None else len(self.static_shape)

    def _as_tf_output(self) -> Any:
        """A tensor is its own handle, as a graph is."""
        return self

    def _as_node_def_input(self: Any) -> str:
        return self.name if self.value_index else self.op.name


class OperationPrivates:
    _graph, _id, _outputs, _op_def = view("graph"), view("id"), view("outputs"), view("op_def")
    _inputs, _control_inputs, _node_def = view("inputs"), view("control_inputs"), view("node_def")
    _traceback, _control_flow_context = view("traceback"), view("context")
    _is_stateful = view("op_def.is_stateful")
    _input_types = view(lambda op: op.signature.input_dtypes(op.attrs))
    _output_types = view(lambda op: [x.dtype.as_datatype_enum for x in op.outputs])
    _control_outputs = view(lambda op: [x for x in op.graph.get_operations() if op in x.control_inputs])
    _original_op = None

    def _get_control_flow_context(self: Any) -> Any:
        return self.context

    def _join_if_complete(self: Any) -> None:
        if len(self.inputs) >= len(self.signature.input_dtypes(self.attrs)):
            self.graph.insert(self)

    def _add_input(self: Any, tensor: Any, dtype: Any = None) -> None:
        if self.id:
            raise ValueError(f"{self.name!r} has all of its inputs already.")
        self.inputs.append(self.graph.own(tensor))
        self._join_if_complete()

    def _add_control_input(self: Any, op: Any) -> None:
        if not isinstance(op, OperationPrivates):
            raise TypeError(f"op must be an Operation: {op!r}")
        self.add_control_input(self.graph.as_graph_element(op))

    def _add_control_inputs(self, ops: Iterable[Any]) -> None:
        for op in ops:
            self._add_control_input(op)

    def _remove_all_control_inputs(self: Any) -> None:
        for op in list(self.control_inputs):
            self.remove_control_input(op)

    def _update_input(self: Any, index: int, tensor: Any) -> None:
        if not isinstance(tensor, TensorPrivates):
            raise TypeError(f"tensor must be a Tensor: {tensor!r}")
        self.graph.rewire([(self, index, tensor)])

    def _set_device(self: Any, device: Any) -> None:
        self.device = device.to_string() if isinstance(device, DeviceSpec) else device or ""
        self.graph.edits.append(self.id)

    _set_device_from_string = _set_device

    def _set_attr(self: Any, attr_name: str, attr_value: Any) -> None:
        self.graph.reattribute(self, self.attrs | {attr_name: attr_values.decode(attr_value)})

    def _clear_attr(self: Any, attr_name: str) -> None:
        kept = {name: value for name, value in self.attrs.items() if name != attr_name}
        self.graph.reattribute(self, self.signature.defaults | kept)


class GraphPrivates:
    _finalized, _seed = second_name("finalized"), second_name("seed")
    _name_stack, _container = second_name("scope.name"), second_name("scope.container")
    _control_flow_context = second_name("scope.flow")
    _gradient_override_map = second_name("scope.gradient_overrides")
    _version = _last_id = view("version")
    _functions, _nodes_by_name, _names_in_use = view("functions"), view("_nodes"), view("_name_counts")
    _unfeedable_tensors, _unfetchable_ops = view("_unfeedable"), view("_unfetchable")
    _building_function, _c_graph = view("building_function"), view(lambda graph: graph)
    _colocation_stack = view(lambda graph: list(graph.scope.colocated))
    _nodes_by_id = view(lambda graph: {op.id: op for op in graph.get_operations()})
    _graph_key = view(lambda graph: f"grap-key-{graph.outermost().number}/")

    def _add_op(self, op: Any) -> None:
        """A node joins its graph by itself."""

    def _record_op_seen_by_control_dependencies(self, op: Any) -> None:
        """That only spared later nodes a control input which they follow anyway."""

    def _unsafe_unfinalize(self: Any) -> None:
        self.finalized = False

    def _check_not_finalized(self: Any) -> None:
        self.check_not_finalized()

    def _get_control_flow_context(self: Any) -> Any:
        return self.scope.flow

    def _set_control_flow_context(self: Any, ctx: Any) -> None:
        self.scope.flow = ctx

    def _current_control_dependencies(self: Any) -> list[Any]:
        return list(self.scope.control_inputs)

    def _get_op_def(self: Any, type: str) -> Any:
        return self.signature(type).op_def

    def _is_function(self: Any, name: str) -> bool:
        return name in self.functions

    def _get_function(self: Any, name: str) -> Any:
        return self.functions.get(name)

    def _as_graph_def(
        self: Any, from_version: int | None = None, add_shapes: bool = False
    ) -> tuple[Any, int]:
        return self.as_graph_def(from_version, add_shapes), self.version

    def _colocate_with_for_gradient(
        self: Any, op: Any, gradient_uid: Any, ignore_existing: bool = False
    ) -> contextlib.AbstractContextManager[None]:
        return self.colocate_with(op, ignore_existing)

    def _attr_scope(self: Any, attr_map: Mapping[str, Any]) -> contextlib.AbstractContextManager[None]:
        """New nodes get these AttrValues, or what these functions give for their NodeDefs. None ends one."""
        if not isinstance(attr_map, Mapping):
            raise TypeError("attr_map must be a dictionary of names and AttrValue messages.")
        merged = {**self.scope.attrs, **attr_map}
        return self.scope.changed(attrs={name: value for name, value in merged.items() if value is not None})
