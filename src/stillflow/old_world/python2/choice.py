"""Decides, as a Python starts, whether its program needs translating."""

import contextlib
import glob
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stillflow.old_world.ownership import is_project_file
from stillflow.old_world.program_files import imported_files, module_files
from stillflow.old_world.python2.declarations import Declaration, declared, of_notebooks
from stillflow.old_world.python2.evidence import Verdict, weigh
from stillflow.old_world.python2.reach import Program
from stillflow.old_world.python2.source import SourceFile, read_source

FORCED = "STILLFLOW_PYTHON2"
_CHOSEN = "STILLFLOW_PYTHON2_PROJECT"
_CALLED_AS = "STILLFLOW_CALLED_AS"
_ANNOUNCEMENTS = {
    Verdict.PYTHON2: "shows Python 2, so this program is translated as it loads (--no-python2 prevents that)",
    Verdict.MIXED: "shows Python 2 and other parts show Python 3, so each file is judged by itself",
}
# They are read at every start.
_MOST_NEIGHBOURS = 100
_TEST_RUNNER = re.compile(r"py\.?test|unittest|nose(tests|2)?")
_TEST_FILE = re.compile(r"test.*\.py|.*_tests?\.py|conftest\.py")


def _script() -> str | None:
    return sys.argv[0] if os.path.isfile(sys.argv[0]) else None


def _after_option() -> str:
    """The module or the source that followed -m or -c."""
    return sys.orig_argv[-len(sys.argv)].removeprefix(sys.argv[0])


def _files_given_to(tool: str) -> list[str]:
    """A debugger, a profiler or a test runner starts the project's files that it is given."""
    paths = [word.partition("::")[0] for word in sys.argv[1:]]
    if scripts := [path for path in paths if path.endswith(".py") and os.path.isfile(path)]:
        return scripts
    if not _TEST_RUNNER.fullmatch(tool):
        return []
    folders = [*filter(os.path.isdir, paths)] or ["."]
    found = (
        os.path.join(x, name) for x in folders for name in glob.glob("**/*.py", root_dir=x, recursive=True)
    )
    return sorted(path for path in found if _TEST_FILE.fullmatch(os.path.basename(path)))


def _entries() -> tuple[list[str], str]:
    """The project's files that start the program, with the main one first, and where its imports start."""
    if script := _script():
        entries, root, tool = [script], os.path.dirname(os.path.realpath(script)), os.path.basename(script)
    elif sys.argv[0] == "-m":
        tool, root = _after_option(), os.getcwd()
        found = (module_files(f"{tool}.__main__", folder) for folder in [root, *sys.path])
        entries = next(filter(None, found), [])[::-1]
    else:
        return [os.path.abspath(x) for x in module_files("__main__", sys.argv[0]) if sys.argv[0]], sys.argv[0]
    is_command = script and (os.path.exists(os.path.join(root, "python")) or _TEST_RUNNER.fullmatch(tool))
    if own := [path for path in map(os.path.abspath, entries) if is_project_file(path) and not is_command]:
        return own, root
    given = [] if tool.startswith("stillflow") else map(os.path.abspath, _files_given_to(tool))
    own = list(filter(is_project_file, given))
    return own, os.path.dirname(own[0]) if own else root


def project_folder(start: str) -> str:
    """The repository that holds the program, or else the folder that it starts in."""
    folder = start
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return start
        folder = os.path.dirname(folder)
    return folder


def readable_files(paths: Iterable[str]) -> list[SourceFile]:
    """Python reports a broken file itself, if the program ever loads it."""
    files = []
    for path in paths:
        with contextlib.suppress(SyntaxError, ValueError, OSError, RecursionError):
            files.append(read_source(path))
    return files


def forced_verdict() -> Verdict | None:
    return {"0": Verdict.PYTHON3, "1": Verdict.PYTHON2}.get(os.environ.get(FORCED, ""))


def _of_importers(main: SourceFile) -> Declaration:
    """A script is Python 2 if all its neighbours that import it are, and it does not look ported."""
    folder, name = os.path.split(main.path)
    if not name.endswith(".py") or re.search(r"\bprint *\(", main.text):
        return Declaration()
    importing = re.compile(rf"(?m)^(?:from +|import (?:[\w. ]+,)* *){re.escape(name[:-3])}(?![\w.])".encode())
    paths = []
    for other in sorted(glob.glob("*.py", root_dir=folder))[:_MOST_NEIGHBOURS]:
        with contextlib.suppress(OSError), open(path := os.path.join(folder, other), "rb") as file:
            if other != name and importing.search(file.read()):
                paths.append(path)
    importers = readable_files(paths)
    if importers and all(file.old_syntax_line for file in importers):
        return Declaration(2, importers[0].place(importers[0].old_syntax_line))
    return Declaration()


def judge(
    entries: Sequence[SourceFile], root: str, project: str, of_caller: Declaration | None = None
) -> tuple[Verdict, str]:
    if not entries:
        return Verdict.NONE, ""
    imported = imported_files([(entry.path, entry.text) for entry in entries], [root, os.getcwd(), *sys.path])
    said = declared(entries[0].path, project)
    said = said if said.major else of_caller or _of_importers(entries[0])
    program = Program([*entries, *readable_files(imported)], len(entries))
    return weigh(program, root, said, of_notebooks(entries[0].path, project))


def announce(verdict: Verdict, place: str) -> None:
    if verdict in _ANNOUNCEMENTS:
        print(f"stillflow: {os.path.relpath(place)} {_ANNOUNCEMENTS[verdict]}.", file=sys.stderr, flush=True)


def _old_command(is_called_as_python2: bool) -> SourceFile | None:
    """The source after -c, if it must be Python 2."""
    with contextlib.suppress(SyntaxError, ValueError):
        if sys.argv[0] == "-c" and (is_called_as_python2 or "print " in _after_option()):
            source = SourceFile(os.path.abspath("-c"), _after_option())
            if is_called_as_python2 or source.old_syntax_line:
                return source
    return None


class _Choice(NamedTuple):
    """A program's child processes get it too."""

    verdict: Verdict = Verdict.NONE
    project: str = ""
    main: str = ""
    place: str = ""
    """What speaks for Python 2."""


def _parents_choice() -> _Choice:
    verdict, *others = os.environ.pop(_CHOSEN, Verdict.NONE).split("\n")
    return _Choice(Verdict(verdict), *others)


def _is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


class _Start:
    """How this Python was started."""

    def __init__(self) -> None:
        self.paths, self.root = _entries()
        self.parent = _parents_choice()
        self.called_as = os.environ.pop(_CALLED_AS, "")
        self.command = _old_command(self.called_as == "python2")
        self.runs_script = os.path.abspath(sys.argv[0]) in self.paths

    def continues_parent(self) -> bool:
        """As a worker process does, and this Python itself when it starts again."""
        return bool(self.parent.project) and not self.command and self.paths[:1] in ([], [self.parent.main])

    def project(self) -> str:
        """A module or a test is run from its project's folder, and a script from anywhere."""
        here = os.getcwd()
        folder = os.path.commonpath([os.path.dirname(path) for path in self.paths] or [here])
        return project_folder(here if _is_within(folder, here) and not self.runs_script else folder)

    def said_by_caller(self, project: str) -> Declaration | None:
        """`python3` declares nothing, since it is also what people type today."""
        if self.called_as == "python2":
            return Declaration(2, "the command python2")
        is_part = self.parent.verdict is Verdict.PYTHON2 and _is_within(project, self.parent.project)
        return Declaration(2, self.parent.place) if is_part and self.called_as != "python3" else None


def _choose(start: _Start) -> _Choice:
    project, forced = start.project(), forced_verdict()
    main = start.paths[0] if start.paths else ""
    if forced is Verdict.PYTHON2:
        return _Choice(forced, project, main, project)
    entries = [start.command] if start.command else readable_files(start.paths)
    verdict, place = judge(entries, start.root, project, start.said_by_caller(project))
    if forced and verdict is not Verdict.NONE:
        # Left alone, Python reports the script's syntax itself.
        is_refused = start.runs_script and entries[0].old_syntax_line
        verdict = Verdict.NONE if is_refused else forced
    elif verdict is not start.parent.verdict:
        announce(verdict, place)
    return _Choice(verdict, project, main, place or project)


def _arguments_to_start_again() -> list[str]:
    options = [word for word in sys.orig_argv[1 : -len(sys.argv)] if word != "-c"]
    program = ["-c", _after_option()] if sys.argv[0] == "-c" else [sys.argv[0]]
    return [*options, "-m", __package__, *program, *sys.argv[1:]]


def translate_if_python2(can_start_again: bool = True) -> list[str] | None:
    """A script cannot be translated once Python has it. Then this gives the arguments to start again with."""
    start = _Start()
    choice = start.parent if start.continues_parent() else _choose(start)
    if choice.verdict is Verdict.NONE:
        return None
    os.environ[_CHOSEN] = "\n".join(choice)
    if can_start_again and (start.command or start.runs_script):
        return _arguments_to_start_again()
    from stillflow.old_world.python2.loading import translate_imports

    translate_imports(choice.verdict, choice.project, choice.place)
    return None
