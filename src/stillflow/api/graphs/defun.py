"""`function.Defun`: a Python function as one op of the graph's library."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stillflow.api.variables.scope import get_variable_scope, variable_scope
from stillflow.base import dtypes
from stillflow.base.arguments import as_results, not_supported
from stillflow.base.dtypes import DType
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import emit
from stillflow.graph.function_graph import FunctionGraph
from stillflow.graph.functions import Function
from stillflow.graph.graph import Graph, get_default_graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

# They steer 1.15's optimizer, which we do not have.
_HINTS = ("noinline", "compiled", "separate_compiled_gradients")


def _made_outside(outer: Graph, getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with outer.as_default(), outer.name_scope(None):
        return getter(*args, **kwargs)


def _unregularized(getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return getter(*args, **kwargs | {"regularizer": None})


@contextlib.contextmanager
def building(graph: FunctionGraph) -> Iterator[None]:
    """Makes a function's graph the default, except for `get_variable`, whose variables outlive a call."""
    scope, getter = get_variable_scope(), functools.partial(_made_outside, graph.outer)
    with graph.as_default(), variable_scope(scope, custom_getter=getter, auxiliary_name_scope=False):
        yield


class _DefinedFunction:
    """Is traced once for each graph and each list of argument types."""

    def __init__(self, function: Callable[..., Any], options: "Defun") -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._options = options

    def _trace(self, outer: Graph, types: tuple[DType, ...]) -> tuple[Function, list[Tensor]]:
        options, graph = self._options, FunctionGraph(outer)
        graph.seed = None  # or every call would draw the same numbers
        # In 1.15 a scope's regularizer does not reach into a Defun.
        with (
            building(graph),
            variable_scope(get_variable_scope(), custom_getter=_unregularized, auxiliary_name_scope=False),
        ):
            returned = self._function(*map(graph.add_argument, types))
            results = as_results(returned)
            if any(result is None for result in results):
                raise ValueError(f"Function {self._function} can not return None.")
            results = [convert_to_tensor(result) for result in results]
        name = options.func_name or getattr(self._function, "__name__", "function")
        exact_name = bool(options.func_name) and types == options.input_types
        gradient: Any = options.python_grad_func
        if options.grad_func is not None:
            result_types = tuple(result.dtype.base_dtype for result in results)
            gradient = options.grad_func.traced(types + result_types)[0].name
        function = graph.finish(name, results, options.out_names, exact_name=exact_name, gradient=gradient)
        return function, graph.captured

    def traced(self, types: tuple[DType, ...]) -> tuple[Function, list[Tensor]]:
        """The function in the default graph's library, and the tensors that it captured."""
        graph = get_default_graph()
        cached = graph.get_collection_ref((self, types))
        if not cached:
            cached.append(self._trace(graph, types))
        return cached[0]

    @property
    def name(self) -> str:
        return self.traced(self._options.input_types)[0].name

    @property
    def definition(self) -> Any:
        return self.traced(self._options.input_types)[0].definition

    @property
    def captured_inputs(self) -> list[Tensor]:
        return self.traced(self._options.input_types)[1]

    def add_to_graph(self, g: Graph) -> None:
        with g.as_default():
            self.traced(self._options.input_types)

    def __call__(self, *args: Any, name: str | None = None, **hints: Any) -> Any:
        _check_hints(hints)
        inputs = [convert_to_tensor(argument) for argument in args]
        types = self._options.input_types or tuple(tensor.dtype.base_dtype for tensor in inputs)
        if len(inputs) != len(types):
            raise ValueError(f"Expected number of arguments: {len(types)}, received: {len(inputs)}")
        function, captured = self.traced(types)
        results = emit(function.name, *inputs, *captured, name=name)
        if self._options.shape_func is not None and not isinstance(results, Operation):
            op = (results[0] if isinstance(results, tuple) else results).op
            for output, shape in zip(op.outputs, self._options.shape_func(op), strict=True):
                output.set_shape(shape)
        return results


def _check_hints(hints: dict[str, Any]) -> None:
    if hints.pop("capture_by_value", False):
        not_supported("Defun with capture_by_value=True")
    if unknown := sorted(key for key in hints if key not in _HINTS and not key.startswith("experimental_")):
        raise ValueError(f"Unknown keyword arguments: {unknown}")


class Defun:
    """A decorator. Without `input_types`, the function takes the types that it is called with."""

    def __init__(
        self,
        *input_types: Any,
        func_name: str | None = None,
        grad_func: _DefinedFunction | None = None,
        python_grad_func: Callable[..., Any] | None = None,
        out_names: Sequence[str] | None = None,
        shape_func: Callable[[Operation], Sequence[Any]] | None = None,
        **hints: Any,
    ) -> None:
        _check_hints(hints)
        if grad_func is not None and python_grad_func is not None:
            raise ValueError("Give a function either grad_func or python_grad_func, not both.")
        self.input_types = tuple(dtypes.as_dtype(dtype).base_dtype for dtype in input_types)
        self.func_name = func_name
        self.grad_func = grad_func
        self.python_grad_func = python_grad_func
        self.out_names = out_names
        self.shape_func = shape_func

    def __call__(self, func: Callable[..., Any]) -> _DefinedFunction:
        if not callable(func):
            raise ValueError(f"function {func!r} must be callable")
        return _DefinedFunction(func, self)
