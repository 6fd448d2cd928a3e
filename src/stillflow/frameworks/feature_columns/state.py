"""State managers, which make and keep the variables of columns."""

from collections.abc import Iterable
from typing import Any

from stillflow.api.variables.scope import get_variable


class StateManager:
    def create_variable(
        self,
        feature_column: Any,
        name: str,
        shape: Any,
        dtype: Any = None,
        trainable: bool = True,
        use_resource: bool = True,
        initializer: Any = None,
    ) -> Any:
        raise NotImplementedError("StateManager.create_variable")

    def add_variable(self, feature_column: Any, var: Any) -> None:
        raise NotImplementedError("StateManager.add_variable")

    def get_variable(self, feature_column: Any, name: str) -> Any:
        raise NotImplementedError("StateManager.get_variable")

    def add_resource(self, feature_column: Any, name: str, resource: Any) -> None:
        raise NotImplementedError("StateManager.add_resource")

    def get_resource(self, feature_column: Any, name: str) -> Any:
        raise NotImplementedError("StateManager.get_resource")


class _KeptState(StateManager):
    def __init__(self, trainable: bool) -> None:
        self._trainable = trainable
        self._variables: dict[tuple[Any, str], Any] = {}
        self._resources: dict[tuple[Any, str], Any] = {}

    def _make(self, column: Any, name: str, **options: Any) -> Any:
        raise NotImplementedError

    def create_variable(
        self,
        feature_column: Any,
        name: str,
        shape: Any,
        dtype: Any = None,
        trainable: bool = True,
        use_resource: bool = True,
        initializer: Any = None,
    ) -> Any:
        if (feature_column, name) in self._variables:
            raise ValueError(f"Variable already exists: {name} of {feature_column.name}.")
        variable = self._variables[feature_column, name] = self._make(
            feature_column,
            name,
            shape=shape,
            dtype=dtype,
            initializer=initializer,
            trainable=self._trainable and trainable,
            use_resource=use_resource,
        )
        return variable

    def get_variable(self, feature_column: Any, name: str) -> Any:
        if (feature_column, name) not in self._variables:
            raise ValueError(f"Variable does not exist: {name} of {feature_column.name}.")
        return self._variables[feature_column, name]

    def add_resource(self, feature_column: Any, name: str, resource: Any) -> None:
        self._resources[feature_column, name] = resource

    def get_resource(self, feature_column: Any, name: str) -> Any:
        if (feature_column, name) not in self._resources:
            raise ValueError(f"Resource does not exist: {name} of {feature_column.name}.")
        return self._resources[feature_column, name]


class LayerState(_KeptState):
    """The variables are weights of a Keras layer."""

    def __init__(self, layer: Any, trainable: bool) -> None:
        super().__init__(trainable)
        self._layer = layer

    def _make(self, column: Any, name: str, **options: Any) -> Any:
        variable = self._layer.add_weight(name, **options)
        # Every column calls its table the same, so that name alone would keep only the last in a checkpoint.
        self._layer._own_weight(variable, options["trainable"], f"{column.name}/{name}")
        return variable


class ScopedState(_KeptState):
    """The variables come from `get_variable`, in the variable scope in which a column is used."""

    def __init__(self, collections: Iterable[str] | None = None, trainable: bool | None = True) -> None:
        super().__init__(bool(trainable))
        self.collections = collections
        self._prepared: set[Any] = set()

    def _make(self, column: Any, name: str, **options: Any) -> Any:
        del options["use_resource"]  # the variable scope decides
        return get_variable(name, collections=self.collections, **options)

    def prepare(self, column: Any) -> None:
        if column not in self._prepared:
            self._prepared.add(column)
            column.create_state(self)
