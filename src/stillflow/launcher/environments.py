"""Finds the environment that `stillflow setup` made for a project, and brings a running Python into it."""

import hashlib
import os
import sys
import sysconfig

ACTIVE = "STILLFLOW_ENVIRONMENT"
RECORD = "stillflow.json"
"""Written last, so an environment without it is unfinished."""


def _all_environments() -> str:
    import platformdirs

    return os.path.join(platformdirs.user_data_dir("stillflow", appauthor=False), "environments")


def environment_of(project: str) -> str:
    """Its folder, whether or not it has been made. Each installation of Stillflow has its own."""
    project = os.path.realpath(project)
    owner = f"{os.path.realpath(__file__)} {sys.implementation.cache_tag}"
    digest = hashlib.sha256(os.fsencode(f"{project} {owner}")).hexdigest()
    return os.path.join(_all_environments(), f"{os.path.basename(project)}-{digest[:12]}")


def _at_and_above(folder: str) -> list[str]:
    parent = os.path.dirname(folder)
    return [folder] if parent == folder else [folder, *_at_and_above(parent)]


def project_with_environment(*starts: str) -> str | None:
    """The nearest such folder at or above one of `starts`."""
    if not os.path.isdir(_all_environments()):
        return None
    folders = (folder for start in starts for folder in _at_and_above(os.path.realpath(start)))
    return next((x for x in folders if os.path.isfile(os.path.join(environment_of(x), RECORD))), None)


def folder_in(environment: str, kind: str) -> str:
    """`kind` is "scripts" or "purelib"."""
    return sysconfig.get_path(kind, "venv", {"base": environment, "platbase": environment})


def python_in(environment: str) -> str:
    return os.path.join(folder_in(environment, "scripts"), "python.exe" if os.name == "nt" else "python")


def choose_environment(*starts: str) -> None:
    """For this process and its children. A program that is already in one stays there."""
    if ACTIVE not in os.environ and (project := project_with_environment(*starts)):
        os.environ[ACTIVE] = environment_of(project)


def enter_environment() -> None:
    """A console command such as pytest, or a notebook's kernel, starts on the user's own Python."""
    if not (environment := os.environ.get(ACTIVE)):
        return
    packages = folder_in(environment, "purelib")
    if os.path.isdir(packages) and packages not in sys.path:
        import site

        first = next((i for i, entry in enumerate(sys.path) if entry.endswith("-packages")), len(sys.path))
        sys.path.insert(first, packages)
        site.addsitedir(packages)
