"""What libraries build their own deprecation decorators from."""

import inspect
from collections.abc import Sequence
from typing import Any


def get_qualified_name(function: Any) -> str:
    return function.__qualname__


def validate_callable(func: Any, decorator_name: str) -> None:
    if not callable(func):
        raise ValueError(f"{func} is not a function. For a property, put @property above @{decorator_name}.")


def _normalize_docstring(docstring: str | None) -> str:
    return "\n".join(line.rstrip() for line in inspect.cleandoc(docstring or "").splitlines()).strip("\n")


def add_notice_to_docstring(
    doc: str | None, instructions: str, no_doc_str: str, suffix_str: str, notice: Sequence[str]
) -> str:
    """The notice becomes the second paragraph."""
    summary, _, rest = _normalize_docstring(doc).partition("\n")
    warning = "\n".join([*notice, instructions] if instructions else notice)
    paragraphs = [f"{summary} {suffix_str}" if doc else no_doc_str, f"Warning: {warning}", rest.lstrip("\n")]
    return "\n\n".join(filter(None, paragraphs))
