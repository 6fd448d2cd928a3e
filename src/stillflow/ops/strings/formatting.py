"""Tensors as text inside a template."""

from typing import Any

import numpy as np
from google.protobuf.text_encoding import CEscape

from stillflow.base.text import as_bytes
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery

no_gradient("StringFormat")


def _element(value: Any, dtype: np.dtype) -> str:
    if dtype.hasobject:
        return f'"{CEscape(value, as_utf8=False)}"'
    if dtype.kind in "iub":
        return str(int(value))
    if dtype.kind == "c":
        return "?"
    # The short form is used where it reads back as the same number.
    kind, short, full = (np.float64, 15, 17) if dtype.itemsize == 8 else (np.float32, 6, 9)
    text = f"{float(value):.{short}g}"
    return text if kind(text) == kind(value) else f"{float(value):.{full}g}"


def _summary(x: np.ndarray, edge: int, depth: int = 1) -> str:
    """Brackets within brackets, with at most `edge` items at each end of an axis unless it is negative."""
    if not x.ndim:
        return _element(x[()], x.dtype)
    is_cut = 0 <= edge < len(x) / 2
    shown = [*range(edge), None, *range(len(x) - edge, len(x))] if is_cut else range(len(x))
    gap = " " if x.ndim == 1 else "\n" * (x.ndim - 1) + " " * depth
    return f"[{gap.join('...' if at is None else _summary(x[at, ...], edge, depth + 1) for at in shown)}]"


def _checked_template(s: ShapeQuery) -> tuple[()]:
    if (count := s.attrs["template"].count(s.attrs["placeholder"])) != len(s.shapes):
        raise ValueError(
            f"{count} placeholder(s) in template does not match {len(s.shapes)} tensor(s) provided"
        )
    return ()


@kernel("StringFormat", shape=_checked_template, host=True)
def _string_format(k: Kernel, *inputs: Array) -> Array:
    first, *between = k.attrs["template"].split(k.attrs["placeholder"])
    shown = (_summary(x, k.attrs["summarize"]) if x.size else "[]" for x in inputs)
    return np.array(as_bytes(first + "".join(text + after for text, after in zip(shown, between))), object)
