"""Decides, as a Python starts, whether its program needs translating."""

import contextlib
import os
import sys

from stillflow.old_world.ownership import is_project_file
from stillflow.old_world.program_files import module_files, program_files
from stillflow.old_world.python2.declarations import Declaration, declared, of_notebooks
from stillflow.old_world.python2.evidence import Verdict, weigh
from stillflow.old_world.python2.reach import Program
from stillflow.old_world.python2.source import SourceFile

# For the program's child processes: the verdict, the project, the main file and the place that decided.
_CHOSEN = "STILLFLOW_PYTHON2_PROJECT"
_ANNOUNCEMENTS = {
    Verdict.PYTHON2: "shows Python 2, so this program is translated as it loads (--no-python2 prevents that)",
    Verdict.MIXED: "shows Python 2 and other parts show Python 3, so each file is judged by itself",
}


def _script() -> str | None:
    return sys.argv[0] if os.path.isfile(sys.argv[0]) else None


def _entries() -> tuple[list[str], str]:
    """The project's files that start the program, with the main one first, and where its imports start."""
    if script := _script():
        entries, root = [script], os.path.dirname(os.path.realpath(script))
    elif sys.argv[0] == "-m":
        name, root = sys.orig_argv[-len(sys.argv)].removeprefix("-m"), os.getcwd()
        found = (module_files(f"{name}.__main__", folder) for folder in [root, *sys.path])
        entries = next(filter(None, found), [])
    else:
        entries, root = module_files("__main__", sys.argv[0]) if sys.argv[0] else [], sys.argv[0]
    return [path for path in map(os.path.abspath, reversed(entries)) if is_project_file(path)], root


def _project_folder(start: str) -> str:
    """The repository that holds the program, or else the folder that it starts in."""
    folder = start
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return start
        folder = os.path.dirname(folder)
    return folder


def judge(entries: list[str], root: str, project: str, of_parent: Declaration) -> tuple[Verdict, str]:
    files = []
    for path in program_files(entries, [root, *sys.path]):
        # Python reports a broken file itself, if the program ever loads it.
        with contextlib.suppress(SyntaxError, ValueError, OSError, RecursionError):
            files.append(SourceFile(path))
    if not files or files[0].path != entries[0]:
        return Verdict.NONE, ""
    said = declared(entries[0], project)
    program = Program(files, len(entries))
    verdict, place = weigh(
        program, root, said if said.major else of_parent, of_notebooks(entries[0], project)
    )
    if os.environ.get("STILLFLOW_PYTHON2") == "0" and verdict is not Verdict.NONE:
        return Verdict.NONE if files[0].old_syntax_line else Verdict.PYTHON3, place
    return verdict, place


def _choose() -> tuple[Verdict, str, str]:
    """The verdict, the project's folder, and the place that speaks for Python 2."""
    entries, root = _entries()
    inherited, parent, main, place = os.environ.pop(_CHOSEN, "none\n\n\n").split("\n")
    if parent and entries[:1] in ([], [main]):
        verdict, project = Verdict(inherited), parent
    else:
        project, main = (
            _project_folder(os.path.dirname(entries[-1]) if entries else os.getcwd()),
            "".join(entries[:1]),
        )
        is_part = inherited == Verdict.PYTHON2 and f"{project}{os.sep}".startswith(f"{parent}{os.sep}")
        if os.environ.get("STILLFLOW_PYTHON2") == "1":
            verdict = Verdict.PYTHON2
        else:
            verdict, place = judge(
                entries, root, project, Declaration(2, place) if is_part else Declaration()
            )
            if verdict in _ANNOUNCEMENTS and verdict != inherited:
                print(
                    f"stillflow: {os.path.relpath(place)} {_ANNOUNCEMENTS[verdict]}.",
                    file=sys.stderr,
                    flush=True,
                )
    if verdict is not Verdict.NONE:
        os.environ[_CHOSEN] = "\n".join([verdict, project, main, place or project])
    return verdict, project, place


def translate_if_python2() -> list[str] | None:
    """A script cannot be translated once Python has it. Then this gives the arguments to start again with."""
    verdict, project, place = _choose()
    if verdict is Verdict.NONE:
        return None
    if (script := _script()) and is_project_file(os.path.abspath(script)):
        return [*sys.orig_argv[1 : -len(sys.argv)], "-m", __package__, *sys.argv]
    from stillflow.old_world.python2.loading import translate_imports

    translate_imports(verdict, project, place)
    return None
