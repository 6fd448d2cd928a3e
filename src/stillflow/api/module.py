"""`tf.Module`: an object that has a name scope and can list the variables that it holds."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stillflow.api.variables.variable import Variable
from stillflow.base import nest
from stillflow.base.trackable import AutoTrackable
from stillflow.graph.naming import name_scope


class Module(AutoTrackable):
    _TF_MODULE_IGNORED_PROPERTIES: frozenset[str] = frozenset()

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = re.sub(
                r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type(self).__name__
            ).lower()
        if not name.isidentifier():
            raise ValueError(
                f"{name!r} is not a valid module name. Module names must be valid Python identifiers."
            )
        self._name = name
        with name_scope(name) as self._scope_name:
            pass

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> Any:
        return name_scope(self._scope_name)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    def _held(self, seen: set[int]) -> Iterator[Any]:
        """Its own attributes' leaves in the order of their names, and then those of its modules."""
        keys = sorted(vars(self).keys() - self._TF_MODULE_IGNORED_PROPERTIES)
        leaves = {id(x): x for key in keys for x in nest.flatten(vars(self)[key]) if id(x) not in seen}
        seen.update(leaves)
        yield from leaves.values()
        for leaf in leaves.values():
            if not isinstance(leaf, type) and hasattr(type(leaf), "trainable_weights"):
                within = [*leaf.weights, *getattr(leaf, "submodules", ())]
                yield from (x for x in within if id(x) not in seen)
                seen.update(map(id, within))
            elif isinstance(leaf, Module):
                yield from leaf._held(seen)

    @property
    def variables(self) -> Sequence[Variable]:
        return tuple(x for x in self._held({id(self)}) if isinstance(x, Variable))

    @property
    def trainable_variables(self) -> Sequence[Variable]:
        return tuple(x for x in self.variables if x.trainable)

    @property
    def submodules(self) -> tuple["Module", ...]:
        return tuple(x for x in self._held({id(self)}) if isinstance(x, Module))
