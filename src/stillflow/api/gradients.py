"""`tf.gradients`, and the ways that users define gradients of their own."""

import enum
import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from stillflow.api.control_flow.functional import map_fn
from stillflow.base import dtypes, nest
from stillflow.base.arguments import as_list
from stillflow.diagnostics.graphs import variable_behind
from stillflow.graph.backprop.paths import gradient_function
from stillflow.graph.backprop.sweep import Sweep
from stillflow.graph.basics import filled_like, shape_of, size_of, zeros_like
from stillflow.graph.convert import convert_to_tensor, convert_to_tensor_or_composite
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, no_gradient
from stillflow.graph.tensor import Tensor

_custom_numbers = itertools.count()


class UnconnectedGradients(enum.Enum):
    NONE = "none"
    ZERO = "zero"


class AggregationMethod:
    """Hints only: the compiler decides how gradients are summed."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


def _source(x: Any) -> Tensor:
    """The tensor that every use of `x` comes from."""
    handle = getattr(x, "handle", None)
    return handle if isinstance(handle, Tensor) else convert_to_tensor(x, name="x", as_ref=True)


def _seed(y: Tensor, given: Any, index: int) -> Any:
    if given is None:
        if y.dtype.is_complex:
            raise TypeError(f"Gradients of complex tensors must set grad_ys (y.dtype = {y.dtype!r})")
        return filled_like(y, 1)
    grad = convert_to_tensor_or_composite(given, name=f"grad_ys_{index}")
    if y.dtype is not dtypes.resource and grad.dtype.is_complex != y.dtype.is_complex:
        raise TypeError(
            f"Gradient type {grad.dtype.name} does not fit {y!r}: both or neither must be complex"
        )
    # Gradients sharpen their static shapes, which the user's own tensor must not feel.
    return raw.Identity(grad, name=f"grad_ys_{index}") if isinstance(grad, Tensor) else grad


def _note_losses(ys: list[Tensor], xs: list[Tensor], found: list[Any]) -> None:
    """What is differentiated for variables is a loss, which diagnostics keep an eye on."""
    if any(variable_behind(x) is not None for x in xs):
        grads = [getattr(grad, "values", grad) for grad in found if grad is not None]
        unreached = [variable_behind(x) for x, grad in zip(xs, found) if grad is None]
        xs[0].graph.without_gradient = list(filter(None, unreached))
        for y in ys:
            y.graph.differentiated[y] = y.graph.differentiated.pop(y, []) + grads


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str | None = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """The gradient of the sum of `ys` for each of `xs`: a tensor, IndexedSlices, or None if unconnected."""
    ys, xs = as_list(ys), as_list(xs)
    seeds = [None] * len(ys) if grad_ys is None else as_list(grad_ys)
    if len(seeds) != len(ys):
        raise ValueError(f"Passed {len(seeds)} grad_ys for {len(ys)} ys")
    fills_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    with name_scope(name, "gradients", ys + xs) as scope:
        graph = get_default_graph()
        ys, xs = [convert_to_tensor(y, name="y") for y in ys], [_source(x) for x in xs]
        stops = {_source(x).op for x in ([] if stop_gradients is None else as_list(stop_gradients))}
        sweep = Sweep(graph, xs, ys, stops, colocate_gradients_with_ops, gate_gradients)
        starts = []
        for index, (y, given) in enumerate(zip(ys, seeds)):
            if y in sweep.between:
                with sweep.beside(y.context):
                    starts.append((y, _seed(y, given, index)))
        with graph.scope.changed(gradient_source=scope[:-1] or graph.unique_name("gradients")):
            sweep.propagate(starts)
        found = [sweep.gradient_of(x) for x in xs]
        _note_losses(ys, xs, found)
        return [zeros_like(x) if grad is None and fills_zeros else grad for x, grad in zip(xs, found)]


def hessians(
    ys: Any,
    xs: Any,
    name: str | None = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
) -> list[Tensor]:
    options: dict[str, Any] = {
        "colocate_gradients_with_ops": colocate_gradients_with_ops,
        "gate_gradients": gate_gradients,
    }

    def hessian(x: Tensor, grad: Any) -> Tensor:
        flat = raw.Reshape(grad, [-1])

        def row(index: Tensor) -> Tensor:
            return convert_to_tensor(gradients(flat[index], x, unconnected_gradients="zero", **options)[0])

        rows = map_fn(row, raw.Range(0, size_of(flat), 1), dtype=flat.dtype)
        return raw.Reshape(rows, raw.ConcatV2([shape_of(x)] * 2, 0))

    sources = [_source(x) for x in as_list(xs)]
    with name_scope(name, "hessians", sources):
        return [hessian(x, grad) for x, grad in zip(sources, gradients(ys, sources, **options))]


class RegisterGradient:
    """A decorator for `function(op, *output_gradients)`, which `gradient_override_map` can then name."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError("op_type must be a string")
        self._op_type = op_type

    def __call__(self, f: Callable[..., Any]) -> Callable[..., Any]:
        return gradient(self._op_type)(f)


def not_differentiable(op_type: str) -> None:
    if not isinstance(op_type, str):
        raise TypeError("op_type must be a string")
    no_gradient(op_type)


def get_gradient_function(op: Operation) -> Callable[..., Any] | None:
    return gradient_function(op) if op.inputs else None


def _variables_between(arguments: list[Tensor], results: list[Tensor]) -> list[Any]:
    """The trainable resource variables that `results` use other than through `arguments`."""
    seen = set(arguments)
    pending = list(results)
    while pending:
        if (tensor := pending.pop()) not in seen:
            seen.add(tensor)
            pending += tensor.op.inputs
    known = get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES)
    return [x for x in known if x.trainable and _source(x).dtype is dtypes.resource and x.handle in seen]


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a function that returns its result and the function that gives the result's gradients."""

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise ValueError(
                "The custom_gradient decorator supports keyword arguments only in eager execution."
            )
        arguments = [convert_to_tensor(x) for x in args]
        result, grad_fn = f(*arguments)
        results = [convert_to_tensor(x) for x in nest.flatten(result)]
        variables = _variables_between(arguments, results)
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

        gradient(key := f"CustomGradient-{next(_custom_numbers)}")(apply)
        with get_default_graph().gradient_override_map({"IdentityN": key}):
            outputs = raw.IdentityN([*results, *arguments, *map(convert_to_tensor, variables)])
        return nest.pack_sequence_as(result, outputs[: len(results)])

    return decorated
