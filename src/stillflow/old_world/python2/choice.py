"""Decides, as a Python starts, whether its program needs translating."""

import contextlib
import glob
import os
import re
import sys
from collections.abc import Iterable, Sequence

from stillflow.old_world.ownership import is_project_file
from stillflow.old_world.program_files import imported_files, module_files
from stillflow.old_world.python2.declarations import Declaration, declared, of_notebooks
from stillflow.old_world.python2.evidence import Verdict, weigh
from stillflow.old_world.python2.reach import Program
from stillflow.old_world.python2.source import SourceFile, read_source

FORCED = "STILLFLOW_PYTHON2"
# For the program's child processes: the verdict, the project, the main file and the place that decided.
_CHOSEN = "STILLFLOW_PYTHON2_PROJECT"
_CALLED_AS_PYTHON2 = "STILLFLOW_CALLED_AS_PYTHON2"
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
    folders = [*filter(os.path.isdir, paths)] or ["."] if _TEST_RUNNER.fullmatch(tool) else []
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


def _old_command(is_called_as_python2: bool) -> list[SourceFile]:
    """The source after -c, if it must be Python 2."""
    with contextlib.suppress(SyntaxError, ValueError):
        if sys.argv[0] == "-c" and (is_called_as_python2 or "print " in _after_option()):
            source = SourceFile(os.path.abspath("-c"), _after_option())
            return [source] * (is_called_as_python2 or bool(source.old_syntax_line))
    return []


def _choose() -> tuple[Verdict, str, str, bool]:
    """The verdict, the project's folder, the place that speaks for Python 2, and whether to start again."""
    (paths, root), forced = _entries(), forced_verdict()
    inherited, parent, main, place = os.environ.pop(_CHOSEN, "none\n\n\n").split("\n")
    is_called_as_python2 = bool(os.environ.pop(_CALLED_AS_PYTHON2, None))
    command = _old_command(is_called_as_python2)
    if parent and not command and paths[:1] in ([], [main]):
        verdict, project = Verdict(inherited), parent
    else:
        start = os.path.commonpath([os.path.dirname(path) for path in paths] or [os.getcwd()])
        is_run = _script() is not None and os.path.abspath(sys.argv[0]) in paths
        is_inside = f"{start}{os.sep}".startswith(os.path.join(os.getcwd(), ""))
        project, main = project_folder(os.getcwd() if is_inside and not is_run else start), "".join(paths[:1])
        is_part = inherited == Verdict.PYTHON2 and f"{project}{os.sep}".startswith(f"{parent}{os.sep}")
        caller = Declaration(2, "the command python2" if is_called_as_python2 else place)
        entries = [] if forced is Verdict.PYTHON2 else command or readable_files(paths)
        verdict, place = judge(entries, root, project, caller if is_part or is_called_as_python2 else None)
        if forced is Verdict.PYTHON2 or (forced and verdict is not Verdict.NONE):
            is_refused = is_run and entries[:1] and entries[0].old_syntax_line
            verdict = Verdict.NONE if is_refused else forced
        elif verdict != inherited:
            announce(verdict, place)
    if verdict is not Verdict.NONE:
        os.environ[_CHOSEN] = "\n".join([verdict, project, main, place or project])
    return verdict, project, place, bool(command) or os.path.abspath(sys.argv[0]) in paths


def translate_if_python2(can_start_again: bool = True) -> list[str] | None:
    """A script cannot be translated once Python has it. Then this gives the arguments to start again with."""
    verdict, project, place, is_script = _choose()
    if verdict is Verdict.NONE:
        return None
    if is_script and can_start_again:
        options = [word for word in sys.orig_argv[1 : -len(sys.argv)] if word != "-c"]
        return [
            *options,
            "-m",
            __package__,
            sys.argv[0],
            *[_after_option()] * (sys.argv[0] == "-c"),
            *sys.argv[1:],
        ]
    from stillflow.old_world.python2.loading import translate_imports

    translate_imports(verdict, project, place)
    return None
