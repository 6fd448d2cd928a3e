"""`slim.model_analyzer`: the sizes of a model's variables and tensors."""

from collections.abc import Iterable
from typing import Any

_RULE = "-" * 9


def tensor_description(var: Any) -> str:
    return f"({var.dtype.name} {'x'.join(map(str, var.shape.dims or ()))})"


def analyze_ops(graph: Any, print_info: bool = False) -> int:
    lines, total = [_RULE, "Operations: name -> (type shapes) [size]", _RULE], 0
    for op in graph.get_operations():
        size = sum(output.shape.num_elements() or 0 for output in op.outputs)
        lines.append(f"{op.name} \t-> {', '.join(map(tensor_description, op.outputs))} [{size}]")
        total += size
    if print_info:
        print(*lines, sep="\n")
    return total


def analyze_vars(variables: Iterable[Any], print_info: bool = False) -> tuple[int, int]:
    lines, total, total_bytes = [_RULE, "Variables: name (type shape) [size]", _RULE], 0, 0
    for var in variables:
        size = var.shape.num_elements() or 0
        lines.append(f"{var.name} {tensor_description(var)} [{size}, bytes: {size * var.dtype.size}]")
        total, total_bytes = total + size, total_bytes + size * var.dtype.size
    if print_info:
        print(
            *lines, f"Total size of variables: {total}", f"Total bytes of variables: {total_bytes}", sep="\n"
        )
    return total, total_bytes
