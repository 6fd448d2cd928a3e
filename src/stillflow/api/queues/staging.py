"""`tf.contrib.staging.StagingArea`."""

from typing import Any

from stillflow.api.queues.queues import Components
from stillflow.graph.emit import emit
from stillflow.graph.graph import get_default_graph
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class StagingArea(Components):
    def __init__(
        self,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        super().__init__(dtypes, shapes, names)
        self.name = shared_name or get_default_graph().unique_name(type(self).__name__)
        self.capacity, self.memory_limit = capacity, memory_limit

    def _emit(self, op_type: str, *inputs: Any, name: str) -> Any:
        limits = {"capacity": self.capacity, "memory_limit": self.memory_limit}
        return emit(op_type, *inputs, dtypes=self._dtypes, shared_name=self.name, name=name, **limits)

    def put(self, values: Any, name: str | None = None) -> Operation:
        with name_scope(name, f"{self.name}_put") as scope:
            return self._emit("Stage", self._element_tensors(values), name=scope)

    def get(self, name: str | None = None) -> Any:
        return self._shaped(self._emit("Unstage", name=name or f"{self.name}_get"))

    def peek(self, index: Any, name: str | None = None) -> Any:
        return self._shaped(self._emit("StagePeek", index, name=name or f"{self.name}_peek"))

    def size(self, name: str | None = None) -> Tensor:
        return self._emit("StageSize", name=name or f"{self.name}_size")

    def clear(self, name: str | None = None) -> Operation:
        return self._emit("StageClear", name=name or f"{self.name}_clear")
