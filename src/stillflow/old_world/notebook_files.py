"""Reads the code of a Jupyter notebook."""

import json
import re
from typing import Any

# The rest of such a cell is Python. Other cell magics, such as %%bash, hold something else.
_PYTHON_CELL_MAGIC = re.compile(r"\A\s*%%(capture|prun|time|timeit)\b.*")


def _read(path: str) -> Any:
    with open(path, "rb") as file:
        notebook = json.load(file)
    if not isinstance(notebook, dict) or notebook.keys().isdisjoint(["cells", "worksheets"]):
        raise ValueError("it holds JSON, but no notebook")
    return notebook


def code_cells(path: str) -> dict[int, str]:
    """By their number among all cells, from 1. Notebooks from before 2015 keep them in worksheets."""
    notebook = _read(path)
    cells = [cell for sheet in notebook.get("worksheets", [notebook]) for cell in sheet.get("cells", [])]
    return {
        number: "".join(cell.get("source", cell.get("input", "")))
        for number, cell in enumerate(cells, 1)
        if cell.get("cell_type") == "code"
    }


def as_python(cell: str) -> str:
    """With calls in the place of magics and shell commands."""
    from IPython.core.inputtransformer2 import TransformerManager

    blank_lines = cell[: len(cell) - len(cell.lstrip())].count("\n")
    plain = _PYTHON_CELL_MAGIC.sub("pass", cell)
    return "\n" * blank_lines + str(TransformerManager().transform_cell(plain))
