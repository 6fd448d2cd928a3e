"""The forms in which windowed functions take their layout, sizes and padding."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor

_SPATIAL = {1: "W", 2: "HW", 3: "DHW"}


def is_channels_first(data_format: str | None) -> bool:
    return data_format is not None and data_format.startswith("NC")


def format_for(count: int, data_format: str | None) -> str:
    """The name of the same channel order for `count` spatial axes."""
    if count not in _SPATIAL:
        raise ValueError(f"The input must have 1, 2 or 3 spatial dimensions, but has {count}.")
    return f"NC{_SPATIAL[count]}" if is_channels_first(data_format) else f"N{_SPATIAL[count]}C"


def checked_format(count: int, data_format: str | None) -> str:
    """`data_format` or its default. The 1-D functions also take the 2-D names."""
    name = format_for(count, data_format)
    if data_format not in (None, name, format_for(max(count, 2), data_format)):
        options = f"{format_for(count, None)!r} or {format_for(count, 'NC')!r}"
        raise ValueError(f"data_format must be {options} for a {count}-D operation, not {data_format!r}.")
    return name


def per_axis(value: Any, count: int, data_format: str | None, name: str) -> list[Any]:
    """A number for every axis, from None, one number, one per spatial axis, or one per axis."""
    if isinstance(value, Tensor):
        raise TypeError(f"{name} must be an int or a list of ints, not {value!r}")
    values = [1] if value is None else list(value) if np.iterable(value) else [value]
    if len(values) == count + 2:
        return values
    if len(values) not in (1, count):
        raise ValueError(f"{name} should be of length 1, {count} or {count + 2} but was {len(values)}")
    spatial = values * count if len(values) == 1 else values
    return [1, 1, *spatial] if is_channels_first(data_format) else [1, *spatial, 1]


def spatial_axes(count: int, data_format: str | None) -> list[int]:
    first = 2 if is_channels_first(data_format) else 1
    return list(range(first, first + count))


def spatial_values(value: Any, count: int, data_format: str | None, name: str) -> list[int]:
    """Like `per_axis`, for the spatial axes alone."""
    values = per_axis(value, count, data_format, name)
    if min(values) < 1:
        raise ValueError(f"all values of {name} must be positive, but got {value}")
    return [values[axis] for axis in spatial_axes(count, data_format)]


def _padding_attrs(padding: Any) -> dict[str, Any]:
    """From a padding's name, or a pair of amounts for each of four axes."""
    if not isinstance(padding, (list, tuple)):
        if padding == "EXPLICIT":
            raise ValueError("For explicit padding, give `padding` a list of pairs and not 'EXPLICIT'.")
        return {"padding": padding}
    if len(padding) != 4 or any(not isinstance(pair, (list, tuple)) or len(pair) != 2 for pair in padding):
        raise ValueError(f"When padding is a list, it must hold 4 pairs, but got {padding}")
    return {"padding": "EXPLICIT", "explicit_paddings": [amount for pair in padding for amount in pair]}


# The defaults of `dilations`, as 1.15 shows them. Nothing changes them.
UNDILATED_2D, UNDILATED_3D = [1] * 4, [1] * 5


def convolution_attrs(
    count: int, strides: Any, padding: Any, data_format: str | None, dilations: Any
) -> dict[str, Any]:
    return {
        "strides": per_axis(strides, count, data_format, "strides"),
        "dilations": per_axis(dilations, count, data_format, "dilations"),
        "data_format": data_format,
        **_padding_attrs(padding),
    }


class OneRow:
    """Runs a 1-D operation as a 2-D one, on images that are one row high."""

    def __init__(self, data_format: str | None) -> None:
        self._given = checked_format(1, data_format)
        (self.axis,) = spatial_axes(1, self._given)
        self.data_format = format_for(2, self._given)

    def per_axis(self, value: Any, name: str) -> list[Any]:
        values = per_axis(value, 1, self._given, name)
        return [*values[: self.axis], 1, *values[self.axis :]]

    def apply(self, function: Callable[[Tensor], Tensor], x: Any) -> Tensor:
        return raw.Squeeze(function(raw.ExpandDims(x, self.axis)), squeeze_dims=[self.axis])
