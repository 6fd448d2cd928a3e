"""Has Python compile a project's modules from their translation, and resolve their imports the old way."""

import atexit
import builtins
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from stillflow.launcher.ownership import is_project_file
from stillflow.launcher.python2 import meaning
from stillflow.launcher.python2.evidence import SourceFile, Translation
from stillflow.launcher.python2.table import STANDARD_LIBRARY
from stillflow.launcher.shims.views import Views

_importing_siblings: set[str] = set()


def compile_file(path: str, translation: Translation = Translation.WHOLE) -> CodeType:
    source = SourceFile(path)
    wholly = source.is_python2(translation)
    if wholly and "absolute_import" not in source.text:
        _importing_siblings.add(path)
    with warnings.catch_warnings(action="ignore"):
        return compile(meaning.translate(source.tree, wholly), path, "exec", dont_inherit=True)


def _is_sibling(name: str, module_globals: dict[str, Any]) -> bool:
    """Whether Python 2 would have found `name` beside the importing module, inside its package."""
    path = module_globals.get("__file__")
    if not module_globals.get("__package__") or path not in _importing_siblings:
        return False
    spec = PathFinder.find_spec(name.partition(".")[0], [os.path.dirname(path)])
    return spec is not None and spec.origin not in (None, path)


def _restore_streams() -> None:
    """Python 2 took any object with `write` for a stream. Python 3 fails at exit if it cannot flush one."""
    for name in ("stdout", "stderr"):
        if not hasattr(getattr(sys, name), "flush"):
            setattr(sys, name, getattr(sys, f"__{name}__"))


def translate_imports(translation: Translation, project: str) -> None:
    """Outside the `project` folder, a module must show by itself that it is Python 2."""
    plain_code, plain_import, views = SourceFileLoader.get_code, builtins.__import__, Views(STANDARD_LIBRARY)

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        path = loader.get_filename(name)
        if not is_project_file(path):
            return plain_code(loader, name)
        if os.path.abspath(path).startswith(os.path.join(project, "")):
            return compile_file(path, translation)
        source = SourceFile(path)
        needs_it = source.old_syntax_line or source.old_name_line()
        return compile_file(path, translation) if needs_it else plain_code(loader, name)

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
            if _is_sibling(name, globals):
                level = 1
            elif views.concerns(name, fromlist):
                return views.answer(name, fromlist)
        return plain_import(name, globals, locals, fromlist, level)

    # Every way of loading a source file ends here, `imp.load_source` and `python -m` included.
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
    builtins.__import__ = __import__
    atexit.register(_restore_streams)
