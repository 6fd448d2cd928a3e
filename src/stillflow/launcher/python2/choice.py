"""Decides, as a Python starts, whether its program needs translating."""

import contextlib
import os
import sys

from stillflow.launcher.ownership import is_project_file
from stillflow.launcher.program_files import module_files, program_files
from stillflow.launcher.python2.evidence import SourceFile, Translation, needed_translation

# The choice, which the program's own child processes inherit: a translation, a colon and a folder.
_CHOSEN = "STILLFLOW_PYTHON2_PROJECT"
_ANNOUNCEMENTS = {
    Translation.WHOLE: "is Python 2, so this program is translated as it loads (--no-python2 prevents that)",
    Translation.SOME: "is Python 2, so files like it are translated (--python2 translates them all)",
    Translation.NAMES: "uses names from Python 2, so they are restored (--python2 restores division too)",
}


def _script() -> str | None:
    return sys.argv[0] if os.path.isfile(sys.argv[0]) else None


def _own_files() -> tuple[list[str], list[str]]:
    """The files that start the program, of which the last is its main one, and all that they import."""
    if script := _script():
        entries, first_folder = [script], os.path.dirname(os.path.realpath(script))
    elif sys.argv[0] == "-m":
        name, first_folder = sys.orig_argv[-len(sys.argv)].removeprefix("-m"), os.getcwd()
        entries = next(
            filter(None, (module_files(f"{name}.__main__", folder) for folder in [first_folder, *sys.path])),
            [],
        )
    else:
        entries, first_folder = module_files("__main__", sys.argv[0]) if sys.argv[0] else [], sys.argv[0]
    entries = [path for path in map(os.path.abspath, entries) if is_project_file(path)]
    return entries, program_files(entries, [first_folder, *sys.path])


def _project_folder(paths: list[str]) -> str:
    """The repository that holds the program, or else the folder that it starts in."""
    folder = start = os.path.dirname(paths[0]) if paths else os.getcwd()
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return start
        folder = os.path.dirname(folder)
    return folder


def _choose(forced: bool) -> str | None:
    entries, paths = _own_files()
    files = []
    for path in [] if forced else dict.fromkeys([*entries[-1:], *paths]):
        # Python reports a broken file itself, if the program ever loads it.
        with contextlib.suppress(SyntaxError, ValueError, OSError, RecursionError):
            files.append(SourceFile(path))
    translation, witness = (Translation.WHOLE, None) if forced else needed_translation(files)
    if translation is Translation.NONE:
        return None
    if witness:
        print(
            f"stillflow: {os.path.relpath(witness.path)} {_ANNOUNCEMENTS[translation]}.",
            file=sys.stderr,
            flush=True,
        )
    return f"{translation}:{_project_folder(paths)}"


def translate_if_python2() -> None:
    setting = os.environ.get("STILLFLOW_PYTHON2")
    if setting == "0" or not (chosen := os.environ.get(_CHOSEN) or _choose(forced=setting == "1")):
        return
    os.environ[_CHOSEN] = chosen
    if (script := _script()) and is_project_file(os.path.abspath(script)):
        from stillflow.launcher.processes import become_python

        options = sys.orig_argv[1 : -len(sys.argv)]
        become_python([*options, "-m", __package__, *sys.argv])
    from stillflow.launcher.python2.loading import translate_imports

    translation, _, project = chosen.partition(":")
    translate_imports(Translation(translation), project)
