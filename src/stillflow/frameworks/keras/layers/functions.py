"""`Lambda`: any function as a layer."""

import base64
import contextlib
import importlib.util
import inspect
import marshal
import pkgutil
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any

from stillflow.api.implicit_session import track_variable
from stillflow.api.variables.options import variable_creator_scope
from stillflow.base import nest
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.layers.layer import Layer, as_shapes
from stillflow.frameworks.layers.serialization import deserialize_keras_object
from stillflow.frameworks.stored_names import current_module

# For each setting that may be a function: the keys of its kind and of its module in a config.
_FUNCTION_KEYS = {
    "function": ("function_type", "module"),
    "output_shape": ("output_shape_type", "output_shape_module"),
    "mask": ("mask_type", "mask_module"),
}


def _ours(module: str | None, name: Any) -> Any:
    """Our own functions go by name: their bytecode uses private names, which change between releases."""
    if module and module.startswith("stillflow.") and isinstance(name, str):
        with contextlib.suppress(ImportError, AttributeError, ValueError):
            return pkgutil.resolve_name(f"{current_module(module)}:{name}")
    return None


def func_dump(func: Any) -> tuple[str, Any, Any]:
    # The magic number lets a reader refuse bytecode that would crash it.
    code = base64.b64encode(importlib.util.MAGIC_NUMBER + marshal.dumps(func.__code__)).decode()
    return (
        code,
        func.__defaults__,
        func.__closure__ and tuple(cell.cell_contents for cell in func.__closure__),
    )


def _bytecode(text: str) -> types.CodeType | None:
    """None if it is another Python's."""
    content, magic = base64.b64decode(text), importlib.util.MAGIC_NUMBER
    return marshal.loads(content.removeprefix(magic)) if content.startswith(magic) else None


def func_load(code: Any, defaults: Any = None, closure: Any = None, globs: Any = None) -> Callable[..., Any]:
    if isinstance(code, (list, tuple)):
        code, defaults, closure = code
    if (compiled := _bytecode(code)) is None:
        raise ValueError(
            "The function was saved as bytecode by another version of Python, which this one cannot run."
        )
    cells = closure and tuple(x if isinstance(x, types.CellType) else types.CellType(x) for x in closure)
    return types.FunctionType(
        compiled, {} if globs is None else globs, None, defaults and tuple(defaults), cells
    )


def _dump(value: Any) -> tuple[Any, str, str | None]:
    if not isinstance(value, types.FunctionType):
        return (value.__name__, "function", value.__module__) if callable(value) else (value, "raw", None)
    if _ours(value.__module__, value.__qualname__) is value:
        return value.__qualname__, "function", value.__module__
    return func_dump(value), "lambda", value.__module__


def _load(dumped: Any, module: str | None, names: Mapping[str, Any], layer_name: str) -> Callable[..., Any]:
    text, _, closure = dumped
    if (code := _bytecode(text)) is None:
        raise ValueError(
            f"The function of Lambda layer {layer_name!r} was saved as bytecode by another version of "
            f"Python, which this one cannot run. Pass it as custom_objects={{{layer_name!r}: function}}, "
            "or build the model in code and call load_weights."
        )
    # A decorator's closure holds the name of the function that it wraps.
    for name in closure or [code.co_qualname]:
        if inspect.isfunction(found := _ours(module, name)):
            return found
    scope = {**getattr(sys.modules.get(current_module(module or "")), "__dict__", {}), **names}
    return func_load(dumped, globs=scope)


class Lambda(Layer):
    def __init__(
        self, function: Any, output_shape: Any = None, mask: Any = None, arguments: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.function, self._output_shape, self.mask = function, output_shape, mask
        self.arguments = arguments or {}
        self.supports_masking = mask is not None

    def _own_variable(self, create: Callable[..., Any], **arguments: Any) -> Any:
        """A variable that the function makes is the layer's, and later calls get the same one."""
        name = f"made/{arguments['name']}"
        if name not in self._named:
            variable = create(**arguments)
            self._own_weight(variable, variable.trainable, name)
            track_variable(variable)
        return self._named[name]

    def call(self, inputs: Any, mask: Any = None, training: Any = None) -> Any:
        parameters = inspect.signature(self.function).parameters
        extras = {name: x for name, x in (("mask", mask), ("training", training)) if name in parameters}
        with variable_creator_scope(self._own_variable):
            return self.function(inputs, **(self.arguments | extras))

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return self.mask(inputs, mask) if callable(self.mask) else self.mask

    def compute_output_shape(self, input_shape: Any) -> Any:
        if self._output_shape is None:
            return super().compute_output_shape(input_shape)
        shapes = as_shapes(input_shape)
        if callable(self._output_shape):
            return as_shapes(self._output_shape(nest.map_structure(lambda x: tuple(x.as_list()), shapes)))
        batch: TensorShape = nest.flatten(shapes)[0][:1]
        return nest.map_structure(batch.concatenate, as_shapes(self._output_shape))

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        settings = {"function": self.function, "output_shape": self._output_shape}
        for name, value in (settings if self.mask is None else settings | {"mask": self.mask}).items():
            config |= zip((name, *_FUNCTION_KEYS[name]), _dump(value))
        return config | {"arguments": self.arguments}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Any:
        settings, names = dict(config), custom_objects or {}
        layer_name = settings.get("name", "")
        for name, keys in _FUNCTION_KEYS.items():
            kind, module = (settings.pop(key, None) for key in keys)
            if layer_name in names and kind in ("lambda", "function"):
                settings[name] = names[layer_name] if name == "function" else None
            elif kind == "lambda":
                settings[name] = _load(settings[name], module, names, layer_name)
            elif kind == "function":
                settings[name] = _ours(module, settings[name]) or deserialize_keras_object(
                    settings[name], None, names, "function in Lambda layer"
                )
        return cls(**settings)
