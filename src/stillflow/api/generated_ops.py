"""The functions of `tensorflow.python.ops.gen_*_ops`: one for each op type."""

import collections
import functools
from collections.abc import Callable
from typing import Any

from stillflow.graph.emit import emit
from stillflow.graph.graph import get_default_graph


@functools.cache
def op_function(op_type: str) -> Callable[..., Any]:
    """Takes the inputs, the attributes that must be given, those with defaults, and the name."""
    signature = get_default_graph().signature(op_type)
    implied = {
        attr for arg in signature.inputs for attr in (arg.type_attr, arg.number_attr, arg.type_list_attr)
    }
    attrs = sorted(
        (attr for attr in signature.attr_types if attr not in implied), key=signature.defaults.__contains__
    )
    count, outputs = len(signature.inputs), [arg.name for arg in signature.outputs]
    results = collections.namedtuple(op_type, outputs, rename=True)  # type: ignore[misc]

    def build(*values: Any, **options: Any) -> Any:
        if len(values) > count + len(attrs) + 1:
            raise TypeError(f"{op_type} takes {count} inputs, then {[*attrs, 'name']}")
        made = emit(op_type, *values[:count], **dict(zip([*attrs, "name"], values[count:])), **options)
        return results(*made) if len(outputs) > 1 else made

    return build
