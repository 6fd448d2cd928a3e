"""The stacks on which a loop leaves values for its gradient."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from stillflow.base.errors import InvalidArgumentError
from stillflow.graph.kernel import Array, Kernel, NotCompilable, Portable, is_concrete
from stillflow.graph.registry import Effect, kernel, no_gradient
from stillflow.ops.flow.handles import behind

_LARGEST_DESCRIBED = 16


class _Stack(Portable):
    """Described as empty, as holding one small value many times, as rows of an array, or as ragged."""

    @classmethod
    def unpack(cls, k: Kernel, description: Any, arrays: list[Array]) -> Portable:
        return (_TracedStack if k.traced else _HostStack).rebuilt(k, description, arrays)


def _description_of(value: np.ndarray) -> Hashable:
    return ("repeated", value.dtype, value.shape, value.tobytes())


def _described(description: Any) -> np.ndarray:
    return np.frombuffer(description[3], description[1]).reshape(description[2])


class _HostStack(_Stack):
    def __init__(self, items: list[Any]) -> None:
        self.items = items

    def push(self, k: Kernel, value: Array) -> None:
        self.items.append(value)

    def pop(self, k: Kernel) -> Array:
        if not self.items:
            raise InvalidArgumentError.of("Calling Pop() when the stack is empty.", k.op)
        return self.items.pop()

    def pack(self) -> tuple[Hashable, list[Array]]:
        items, count = self.items, np.int32(len(self.items))
        if not items:
            return ("empty",), []
        if not all(is_concrete(x) and x.shape == items[0].shape and not x.dtype.hasobject for x in items):
            return ("ragged",), []
        is_small = items[0].size <= _LARGEST_DESCRIBED and items[0].dtype.kind == "i"
        if is_small and all(np.array_equal(x, items[0]) for x in items):
            return _description_of(items[0]), [count]
        return ("rows",), [count, np.stack(items)]

    @classmethod
    def rebuilt(cls, k: Kernel, description: Any, arrays: list[Array]) -> "_HostStack":
        if description[0] == "empty":
            return cls([])
        if description[0] == "rows":
            return cls([np.asarray(row) for row in arrays[1][: arrays[0]]])
        return cls([arrays[1] if description[0] == "fixed" else _described(description)] * int(arrays[0]))


class _TracedStack(_Stack):
    """Rows of one buffer, unless every iteration pushes the same value, such as a shape or a weight."""

    def __init__(self, k: Kernel, count: Array = 0) -> None:
        self.count = k.cell(np.int32(count) if isinstance(count, int) else count)
        self.rows = k.cell()
        self.fixed: Array = None
        self.is_resumed = False

    def push(self, k: Kernel, value: Array) -> None:
        if isinstance(value, Portable) or self.is_resumed:
            raise NotCompilable("its stack holds TensorArrays, or was begun on the host")
        if self.rows.value is None and k.is_invariant(value, self.rows):
            self.fixed = value
        else:
            self.fixed, rows = None, self.rows.value
            if rows is None:
                rows = k.xp.zeros((k.repeats(self.rows), *value.shape), value.dtype)
            self.rows.value = k.lax.dynamic_update_index_in_dim(
                rows, value, self.count.value, 0, allow_negative_indices=False
            )
        self.count.value = self.count.value + np.int32(1)

    def pop(self, k: Kernel) -> Array:
        self.count.value = self.count.value - np.int32(1)
        if self.fixed is not None:
            return self.fixed
        if self.rows.value is None:
            raise NotCompilable("nothing was pushed on its stack")
        return k.lax.dynamic_index_in_dim(
            self.rows.value, self.count.value, keepdims=False, allow_negative_indices=False
        )

    def pack(self) -> tuple[Hashable, list[Array]]:
        if self.fixed is None:
            return (
                (("empty",), [])
                if self.rows.value is None
                else (("rows",), [self.count.value, self.rows.value])
            )
        return ("fixed",), [self.count.value, self.fixed]

    @classmethod
    def rebuilt(cls, k: Kernel, description: Any, arrays: list[Array]) -> "_TracedStack":
        if description[0] == "ragged":
            raise NotCompilable("the values on a stack differ in shape")
        stack = cls(k, *arrays[:1])
        stack.is_resumed = bool(arrays)
        if description[0] == "rows":
            stack.rows.value = arrays[1]
        elif description[0] == "repeated":
            stack.fixed = _described(description)
        return stack


@kernel("Stack", "StackV2", shape=lambda s: (2,), effect=Effect.MUTATES_HANDLES)
def _new_stack(k: Kernel, max_size: Array = None) -> Portable:
    return _TracedStack(k) if k.traced else _HostStack([])


@kernel("StackPush", "StackPushV2", shape=lambda s: s.shapes[1], effect=Effect.MUTATES_HANDLES)
def _push(k: Kernel, handle: Any, value: Array) -> Array:
    behind(handle).push(k, value)
    return value


@kernel("StackPop", "StackPopV2", shape=None, effect=Effect.MUTATES_HANDLES)
def _pop(k: Kernel, handle: Any) -> Array:
    return behind(handle).pop(k)


@kernel("StackClose", "StackCloseV2", shape=None, effect=Effect.MUTATES_HANDLES)
def _close(k: Kernel, handle: Any) -> None:
    """A stack's memory goes with its last use."""


no_gradient("Stack", "StackV2", "StackPush", "StackPushV2", "StackPop", "StackPopV2")
