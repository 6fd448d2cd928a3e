"""Compiles a segment as well as this JAX allows: with our kernels and options, without them, or not at all.

JAX keeps those interfaces for only a year or so. Losing one must cost speed, be said, and be paid for once.
"""

import sys
from typing import TYPE_CHECKING, Any

from stillflow.native.calling import without_kernels
from stillflow.runtime.backends.host.kernel_steps import Env
from stillflow.runtime.execution.boundary import Boundary, Obstacle
from stillflow.runtime.state.session import State

if TYPE_CHECKING:
    from stillflow.runtime.backends.compiled.executable import Executable

_PLAIN = "using plain XLA, which is slower, because compiling with Stillflow's kernels and options failed"
_HOST = "running on NumPy, which is slower, because XLA could not compile a step"
_NO_JAX = "running on NumPy, which is slower, because JAX could not be started"
_FALLBACKS: set[str] = set()
"""Those that this process has taken."""


def _fall_back(fallback: str, cause: str) -> None:
    # Not a warning: old programs silence all of those, and test suites make them errors.
    if fallback not in _FALLBACKS:
        _FALLBACKS.add(fallback)
        print(f"stillflow: {fallback}: {cause}", file=sys.stderr)


def _describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def compile_segment(boundary: Boundary, env: Env, state: State, lock: Any) -> "Executable | None":
    """None if the segment must stay on the host. Raises an Obstacle if it must be cut differently."""
    if _NO_JAX in _FALLBACKS:
        return None
    is_strict = state.settings.compile == "always"
    try:
        from stillflow.runtime.backends.compiled.executable import (
            Executable,  # importing JAX takes half a second
        )
    except Exception as error:
        if is_strict:
            raise
        _fall_back(_NO_JAX, _describe(error))
        return None

    cause = ""
    if _PLAIN not in _FALLBACKS:
        try:
            return Executable(boundary, env, state, lock)
        except Exception as error:
            if is_strict or isinstance(error, Obstacle):
                raise
            cause = _describe(error)
    try:
        with without_kernels():
            executable = Executable(boundary, env, state, lock, is_plain=True)
    except Obstacle:
        raise
    except Exception as error:
        _fall_back(_HOST, _describe(error))
        return None
    _fall_back(_PLAIN, cause)
    return executable
