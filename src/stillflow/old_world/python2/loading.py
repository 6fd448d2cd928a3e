"""Has Python compile a project's modules from their translation, and resolve their imports the old way."""

import atexit
import builtins
import importlib.util
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from stillflow.old_world.ownership import is_project_file
from stillflow.old_world.python2 import meaning, undecided
from stillflow.old_world.python2.evidence import Verdict, verdict_on_file
from stillflow.old_world.python2.signs import old_signs, sibling_imports
from stillflow.old_world.python2.source import SourceFile
from stillflow.old_world.python2.table import STANDARD_LIBRARY
from stillflow.old_world.shims.views import Views

_preferring_siblings: set[str] = set()
# In a file that may be Python 3, a sibling is only a last resort, and only where the code has no other.
_needed_siblings: set[tuple[str, str]] = set()


def compile_source(source: SourceFile, verdict: Verdict) -> CodeType:
    if verdict is not Verdict.PYTHON2:
        _needed_siblings.update((source.path, name) for _, name in sibling_imports(source))
    elif "absolute_import" not in source.futures:
        _preferring_siblings.add(source.path)
    with warnings.catch_warnings(action="ignore"):
        return compile(meaning.translate(source, verdict), source.path, "exec", dont_inherit=True)


def _means_sibling(name: str, module_globals: dict[str, Any]) -> bool:
    """Whether `name` is to be found beside the importing module, inside its package, as on Python 2."""
    path, top = module_globals.get("__file__", ""), name.partition(".")[0]
    if not module_globals.get("__package__"):
        return False
    if (path, top) in _needed_siblings:
        if top not in sys.modules and importlib.util.find_spec(top) is None:
            undecided.settle(path)
            return True
        return undecided.question.is_settled
    spec = PathFinder.find_spec(top, [os.path.dirname(path)]) if path in _preferring_siblings else None
    return spec is not None and spec.origin not in (None, path)


def _restore_streams() -> None:
    """Python 2 took any object with `write` for a stream. Python 3 fails at exit if it cannot flush one."""
    for name in ("stdout", "stderr"):
        if not hasattr(getattr(sys, name), "flush"):
            setattr(sys, name, getattr(sys, f"__{name}__"))


def _translated(path: str, program: Verdict, project: str) -> CodeType | None:
    """None if the file can run as it is. Outside the project, it must show by itself that it cannot."""
    if not is_project_file(path):
        return None
    source = SourceFile(path)
    verdict = verdict_on_file(source, program)
    if source.old_syntax_line:
        undecided.settle(f"{path}:{source.old_syntax_line}")
    is_inside = os.path.abspath(path).startswith(os.path.join(project, ""))
    needs_it = (is_inside and verdict is not Verdict.PYTHON3) or not source.is_accepted_today
    if not (needs_it or any(old_signs(source)) or any(sibling_imports(source))):
        return None
    return compile_source(source, verdict)


def translate_imports(program: Verdict, project: str, place: str) -> None:
    plain_code, plain_import, views = SourceFileLoader.get_code, builtins.__import__, Views(STANDARD_LIBRARY)
    plain_read = pkgutil.read_code
    undecided.question.place, undecided.question.can_be_settled = place, program is Verdict.OPEN

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        return _translated(loader.get_filename(name), program, project) or plain_code(loader, name)

    def read_code(stream: Any) -> Any:
        path = str(getattr(stream, "name", ""))
        return _translated(path, program, project) if path.endswith(".py") else plain_read(stream)

    def __import__(
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if (
            not level
            and isinstance(globals, dict)
            and meaning.HELPERS in globals
            and not isinstance(fromlist, list)
        ):
            if _means_sibling(name, globals):
                level = 1
            elif views.concerns(name, fromlist):
                return views.answer(name, fromlist)
        return plain_import(name, globals, locals, fromlist, level)

    # Every way of importing a source file ends here, `imp.load_source` and `python -m` included.
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
    # `runpy.run_path` asks this first, and that is how a spawned process loads its parent's script.
    pkgutil.read_code = read_code
    builtins.__import__ = __import__
    atexit.register(_restore_streams)
