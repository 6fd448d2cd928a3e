"""The two classes of `tensorflow.python.ops.variables`. Only `VariableV1` is `tf.Variable`."""

import inspect
from typing import Any

from stillflow.api.variables.variable import Variable as VariableV1

_ONLY_IN_V1 = ("collections", "expected_shape", "use_resource")
_V1 = inspect.signature(VariableV1.__init__)
_V2 = inspect.Signature([x for name, x in _V1.parameters.items() if name not in ("self", *_ONLY_IN_V1)])


def _is_early_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Until 1.11 this class was `tf.Variable`, whose third parameter is `collections`."""
    return any(name in kwargs for name in _ONLY_IN_V1) or (len(args) > 2 and not isinstance(args[2], int))


class _StandsForAll(type(VariableV1)):  # type: ignore[misc]
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not Variable:
            return super().__call__(*args, **kwargs)
        if _is_early_call(args, kwargs):
            return VariableV1(*args, **kwargs)
        return VariableV1(**_V2.bind(*args, **kwargs).arguments, use_resource=True)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, VariableV1) if cls is Variable else super().__instancecheck__(instance)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, VariableV1) if cls is Variable else super().__subclasscheck__(subclass)


class Variable(VariableV1, metaclass=_StandsForAll):
    """Every variable is an instance of it, and calling it makes a resource variable."""
