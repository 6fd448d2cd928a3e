"""The gradients and op types that Stillflow knows, in the form of 1.15's registries."""

import functools
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from stillflow.api.gradients import as_in_1_15
from stillflow.graph.registry import GRADIENTS
from stillflow.graph.signatures import find_signature, op_types


class Registry:
    def __init__(self, name: str) -> None:
        self._name = name
        self._registry: MutableMapping[str, Any] = {}

    def register(self, candidate: Any, name: str | None = None) -> None:
        name = name or candidate.__name__
        if name in self._registry:
            raise KeyError(f"Registering two {self._name} with name {name!r}!")
        self._registry[name] = {"type": candidate, "location": None}

    def list(self) -> Any:
        return self._registry.keys()

    def lookup(self, name: str | bytes) -> Any:
        name = name.decode() if isinstance(name, bytes) else name
        if name not in self._registry:
            raise LookupError(f"{self._name} registry has no entry for: {name}")
        return self._registry[name]["type"]


class _GradientEntry(dict[str, Any]):
    """Explainers put their own function in an entry for the time of one `tf.gradients` call."""

    def __init__(self, name: str) -> None:
        super().__init__(type=as_in_1_15(GRADIENTS[name], name), location=None)
        self._name = name

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        if key == "type":
            GRADIENTS[self._name] = value


class _GradientEntries(MutableMapping[str, Any]):
    def __getitem__(self, name: str) -> _GradientEntry:
        return _GradientEntry(name)

    def __setitem__(self, name: str, entry: Mapping[str, Any]) -> None:
        GRADIENTS[name] = entry["type"]

    def __delitem__(self, name: str) -> None:
        del GRADIENTS[name]

    def __iter__(self) -> Iterator[str]:
        return iter(GRADIENTS)

    def __len__(self) -> int:
        return len(GRADIENTS)


gradient_registry = Registry("gradient")
gradient_registry._registry = _GradientEntries()
_BUILT_IN_GRADIENTS = dict(GRADIENTS)


def built_in_gradient(op_type: str) -> Callable[..., Any] | None:
    """Serves `nn_grad._ReluGrad` and its kin, whatever has been registered in their place since."""
    return as_in_1_15(_BUILT_IN_GRADIENTS.get(op_type), op_type)


class _OpDefs(Mapping[str, Any]):
    """Parsing all 1,200 signatures takes a second, so each waits until it is asked for."""

    def __getitem__(self, op_type: str) -> Any:
        if (signature := find_signature(op_type)) is None:
            raise KeyError(op_type)
        return signature.op_def

    def __iter__(self) -> Iterator[str]:
        return iter(op_types())

    def __len__(self) -> int:
        return len(op_types())


@functools.cache
def get_registered_ops() -> Mapping[str, Any]:
    return _OpDefs()


class ApiDefMap:
    def op_names(self) -> Any:
        return get_registered_ops().keys()

    def get_op_def(self, op_name: str) -> Any:
        if op_name not in get_registered_ops():
            raise ValueError(f"No entry found for {op_name}.")
        return get_registered_ops()[op_name]
