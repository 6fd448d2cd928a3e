"""`tf.custom_gradient`."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api.gradients import gradient_source
from stillflow.base import nest
from stillflow.graph.backprop.paths import blocks_gradients
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.inference import source_of
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient
from stillflow.graph.tensor import Tensor

_numbers = itertools.count()
# A variable behind these still counts as used: giving it a gradient is what a custom one is often for.
_ROUNDING = ("Floor", "Ceil", "Rint", "Round", "FloorDiv", "TruncateDiv", "ArgMax", "ArgMin")
_RESOURCE_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd")


def _all_variables() -> list[Any]:
    keys = (GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES, GraphKeys.TRAINABLE_VARIABLES)
    return list(dict.fromkeys(x for key in keys for x in get_default_graph().get_collection(key)))


def _is_barrier(op: Operation) -> bool:
    return blocks_gradients(op) and op.type not in _ROUNDING


def _variables_used(arguments: list[Tensor], results: list[Tensor], built: list[Operation]) -> list[Any]:
    """The trainable variables, apart from `arguments`, that lead to `results` or whose handles were used."""
    seen: set[Tensor] = set()
    pending = list(results)
    while pending:
        if (tensor := pending.pop()) not in seen and tensor not in arguments:
            seen.add(tensor)
            pending += () if _is_barrier(tensor.op) else tensor.op.inputs
    reads = [op for op in built if op.type in _RESOURCE_READS]
    seen.update({source_of(op.inputs[0]) for op in reads} - {source_of(x) for x in arguments})
    return [x for x in _all_variables() if x.trainable and gradient_source(x) in seen]


def _refuse_ref_variables(made: Iterable[Any]) -> None:
    for variable in made:
        if variable.dtype.is_ref:
            raise TypeError(
                "All variables used by a function wrapped with @custom_gradient must be `ResourceVariable`s, "
                f"but it made {variable.name!r}. Pass use_resource=True.\n{variable.op.describe()}"
            )


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a function that returns its result and the function that gives the result's gradients."""

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise ValueError(
                "The custom_gradient decorator supports keyword arguments only in eager execution."
            )
        arguments = [convert_to_tensor(x) for x in args]
        graph = get_default_graph()
        earlier, version = set(_all_variables()), graph.version
        result, grad_fn = f(*arguments)
        _refuse_ref_variables(x for x in _all_variables() if x not in earlier)
        results = [convert_to_tensor(x) for x in nest.flatten(result)]
        variables = _variables_used(arguments, results, graph.newest_operations(graph.version - version))
        accepted = inspect.getfullargspec(grad_fn)
        if variables and not accepted.varkw and "variables" not in accepted.args + accepted.kwonlyargs:
            raise TypeError(
                "A function under @custom_gradient that uses variables needs a gradient function with a "
                "keyword argument 'variables'."
            )

        def apply(op: Operation, *grads: Any) -> list[Any]:
            grads = grads[: len(results)]
            found, by_variable = grad_fn(*grads, variables=variables) if variables else (grad_fn(*grads), [])
            return [None] * len(results) + nest.flatten(found) + list(by_variable)

        gradient(key := f"CustomGradient-{next(_numbers)}")(apply)
        with graph.gradient_override_map({"IdentityN": key}):
            outputs = raw.IdentityN([*results, *arguments, *map(convert_to_tensor, variables)])
        return nest.pack_sequence_as(result, outputs[: len(results)])

    return decorated
