"""`numpy.testing.dec`, with which libraries marked tests in the modules that they ship."""

import unittest
from collections.abc import Callable
from typing import Any


def skipif(skip_condition: Any, msg: str | None = None) -> Callable[[Any], Any]:
    is_skipped = skip_condition() if callable(skip_condition) else skip_condition
    return unittest.skipIf(is_skipped, msg or "Test skipped due to test condition")


def slow(test: Any) -> Any:
    test.slow = True
    return test
