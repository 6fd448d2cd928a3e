"""`tf.contrib.framework.py_func`, whose arguments and results may be nested."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stillflow.api.control_flow import actions
from stillflow.base import nest


def py_func(
    func: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    output_types: Any = None,
    output_shapes: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """The types and shapes may be functions of the arguments."""
    given = list(args), dict(kwargs or {})
    types, sizes = (x(*given[0], **given[1]) if callable(x) else x for x in (output_types, output_shapes))
    types = () if types is None else types

    def call(*values: Any) -> list[Any]:
        positional, named = nest.pack_sequence_as(given, values)
        returned = func(*positional, **named)
        return nest.flatten_up_to(types, () if returned is None else returned)

    results = actions.py_func(call, nest.flatten(given), nest.flatten(types), stateful, name)
    if not nest.flatten(types):
        return results
    for result, shape in zip(results, () if sizes is None else nest.flatten_up_to(types, sizes)):
        result.set_shape(shape)
    return nest.pack_sequence_as(types, results)
