"""Generates the code that scales, shifts, adds to and rectifies a product's tile, still in registers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stillflow.native.layout import Field
from stillflow.native.writing import Code, Int, Pointer, Vectors, prefetch


class Cell(NamedTuple):
    """One vector of a tile."""

    total: Pointer
    column: Int
    mask: Any
    row: Pointer
    """Holds the offset of its row in the result."""

    @property
    def offset(self) -> Int:
        return self.row[0] + self.column


def prefetch_operands(code: Code, plan: Pointer, cells: Sequence[Cell], operands: Sequence[Pointer]) -> None:
    for field, operand in zip([Field.ADDEND, Field.GATE], operands[2:]):
        with code.if_then(plan[field] > 0):
            for cell in cells:
                prefetch(code, operand + cell.offset)


def apply_epilogue(
    code: Code, v: Vectors, plan: Pointer, cells: Sequence[Cell], operands: Sequence[Pointer]
) -> None:
    """The four operands follow `Epilogue`."""
    scale, shift, addend, gate = operands

    def limited(value: Any, operator: str, limit: Any) -> Any:
        """No comparison with NaN holds, so NaN passes through."""
        return code.select(code.fcmp_ordered(operator, value, limit), limit, value)

    def gated(value: Any, cell: Cell) -> Any:
        is_open = code.fcmp_ordered(">", v.load(code, gate + cell.offset, cell.mask), v.zero)
        return code.fmul(value, code.select(is_open, v.constant(1), v.zero))

    steps: dict[Field, Any] = {
        Field.SCALE: lambda value, cell: code.fmul(value, v.load(code, scale + cell.column, cell.mask)),
        Field.SHIFT: lambda value, cell: code.fadd(value, v.load(code, shift + cell.column, cell.mask)),
        Field.ADDEND: lambda value, cell: code.fadd(value, v.load(code, addend + cell.offset, cell.mask)),
        Field.FLOOR: lambda value, cell: limited(value, "<", v.zero),
        Field.CEILING: lambda value, cell: limited(value, ">", v.constant(6)),
        Field.GATE: gated,
    }
    for field, step in steps.items():
        with code.if_then(plan[field] > 0):
            for cell in cells:
                cell.total[0] = step(cell.total[0], cell)
