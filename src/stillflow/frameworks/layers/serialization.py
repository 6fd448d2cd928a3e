"""Objects as plain data (`{"class_name": ..., "config": ...}`, or a function's name), and back."""

import inspect
import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from stillflow.base.dtypes import DType
from stillflow.base.tensor_shape import Dimension, TensorShape

_CUSTOM_OBJECTS: dict[str, Any] = {}


def get_custom_objects() -> dict[str, Any]:
    return _CUSTOM_OBJECTS


class CustomObjectScope:
    """Within it, names in configs may also stand for the objects of these dicts."""

    def __init__(self, *args: Mapping[str, Any]) -> None:
        self.custom_objects = args

    def __enter__(self) -> Self:
        self.backup = dict(_CUSTOM_OBJECTS)
        for objects in self.custom_objects:
            _CUSTOM_OBJECTS.update(objects)
        return self

    def __exit__(self, *details: object) -> None:
        _CUSTOM_OBJECTS.clear()
        _CUSTOM_OBJECTS.update(self.backup)


def custom_object_scope(*args: Mapping[str, Any]) -> CustomObjectScope:
    return CustomObjectScope(*args)


def serialize_keras_object(instance: Any) -> Any:
    if instance is None:
        return None
    if hasattr(instance, "get_config") and not inspect.isclass(instance):
        return {"class_name": type(instance).__name__, "config": instance.get_config()}
    if hasattr(instance, "__name__"):
        return instance.__name__
    raise ValueError(f"Cannot serialize {instance!r}: it has neither a get_config method nor a name.")


def _find(name: str, module_objects: Mapping[str, Any] | None, kind: str) -> Any:
    found = _CUSTOM_OBJECTS.get(name) or (module_objects or {}).get(name)
    if found is None:
        raise ValueError(
            f"Unknown {kind}: {name}. If it is your own, pass custom_objects={{{name!r}: ...}} when loading."
        )
    return found


def deserialize_keras_object(
    identifier: Any,
    module_objects: Mapping[str, Any] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    printable_module_name: str = "object",
) -> Any:
    if identifier is None:
        return None
    with CustomObjectScope(custom_objects or {}):
        if isinstance(identifier, str):
            found = _find(identifier, module_objects, printable_module_name)
            return found() if inspect.isclass(found) else found
        if not isinstance(identifier, Mapping):
            raise ValueError(f"Could not interpret serialized {printable_module_name}: {identifier!r}")
        if not {"class_name", "config"} <= identifier.keys():
            raise ValueError(f"Improper config format: {identifier}. It needs 'class_name' and 'config'.")
        maker = _find(identifier["class_name"], module_objects, printable_module_name)
        config = identifier["config"].copy()
        if not hasattr(maker, "from_config"):
            return maker(**config)
        if "custom_objects" in inspect.signature(maker.from_config).parameters:
            return maker.from_config(config, custom_objects=dict(_CUSTOM_OBJECTS))
        return maker.from_config(config)


class Catalog:
    """The built-in objects of one kind, under their own names and any `second_names`."""

    def __init__(self, kind: str, *objects: Any, **second_names: Any) -> None:
        self.kind = kind
        self.objects = {item.__name__: item for item in objects} | second_names

    def deserialize(self, config: Any, custom_objects: Mapping[str, Any] | None = None) -> Any:
        return deserialize_keras_object(config, self.objects, custom_objects, self.kind)

    def get(self, identifier: Any) -> Any:
        """The object for a name or a config. None and callables stand for themselves."""
        if isinstance(identifier, (str, Mapping)):
            return self.deserialize(identifier)
        if identifier is not None and not callable(identifier):
            raise ValueError(f"Could not interpret {self.kind} identifier: {identifier!r}")
        return identifier

    def make(self, identifier: Any) -> Any:
        """As `get`, where a built-in function's name stands for what the function returns."""
        found = self.get(identifier)
        is_factory = isinstance(identifier, str) and any(found is known for known in self.objects.values())
        return found() if is_factory else found


class Configured:
    """Its config is its constructor's parameters, which it keeps in attributes of the same names."""

    def get_config(self) -> dict[str, Any]:
        parameters = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in parameters if hasattr(self, name)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**config)


def descendants(base: type) -> list[type]:
    """The classes defined so far that derive from `base`."""
    children: list[type] = base.__subclasses__()
    return [found for child in children for found in (child, *descendants(child))]


def _plain(value: Any) -> Any:
    if hasattr(value, "get_config") or callable(value):
        return serialize_keras_object(value)
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, TensorShape):
        return value.as_list()
    if isinstance(value, Dimension):
        return value.value
    if isinstance(value, DType):
        return value.name
    raise TypeError(f"Not JSON Serializable: {value!r}. A config may only hold plain data.")


def to_json(config: Any, **options: Any) -> str:
    return json.dumps(config, default=_plain, **options)
