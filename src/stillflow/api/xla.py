"""`tf.xla`'s switch for compiling."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.base.named import named


@named("experimental_jit_scope")
@contextmanager
def jit_scope(compile_ops: Any = True, separate_compiled_gradients: bool = False) -> Iterator[None]:
    """A hint: Stillflow decides by itself what to compile."""
    yield
