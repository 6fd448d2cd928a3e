"""Reads what a project's files say that it needs."""

import ast
import configparser
import dataclasses
import json
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from stillflow.cli.project import Project, source_text
from stillflow.cli.setup.requirements import Unreadable, Wanted, parse, parse_conda
from stillflow.old_world.python2.source import SourceFile

_LIST_NAME = re.compile(r"(?i).*(requirement|\breqs?\b|dependencies).*\.(txt|in|pip)|requirements?")
_CONDA_NAME = re.compile(r"(?i).*(env|conda|requirements).*\.ya?ml")
_FOR_DEVELOPERS = re.compile(r"(?i)(?<![a-z])(docs?|lint|ci|rtd|build)(?![a-z])")
_INCLUDE = re.compile(r"(?:-r|--requirement)[= ]*(.+)")
_EDITABLE = re.compile(r"^(?:-e|--editable)[= ]*")
_PIP_COMMAND = re.compile(r"^\s*[!%]\s*(?:\S*python\S* -m )?pip[23]? install ([^\n#&|;]*)", re.MULTILINE)
_ENTRY_POINT = re.compile(r"([\w.-]+)\s*=\s*([\w.]+):([\w.]+)")
_OPTIONS_WITH_VALUE = {"-i", "--index-url", "--extra-index-url", "-f", "--find-links", "-c", "-t", "--target"}


def _text(path: Path) -> str:
    """PowerShell redirects `pip freeze` as UTF-16."""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), "replace")


@dataclasses.dataclass
class Declared:
    root: Path
    wanted: list[Wanted] = dataclasses.field(default_factory=list)
    folders: list[Path] = dataclasses.field(default_factory=list)
    """The project's own packages, which it expects to be installed."""
    commands: dict[str, str] = dataclasses.field(default_factory=dict)
    remarks: list[str] = dataclasses.field(default_factory=list)
    files: list[Path] = dataclasses.field(default_factory=list)

    def _place(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def add(self, text: Any, origin: str, read: Callable[[str, str], Wanted | None] = parse) -> None:
        try:
            if wanted := read(str(text), origin):
                self.wanted.append(wanted)
        except Unreadable:
            self.remarks.append(f"{origin}: {str(text)[:80]!r} is not a requirement")

    def add_line(self, line: str, folder: Path, origin: str, is_conda: bool = False) -> None:
        line = _EDITABLE.sub("", re.sub(r"(^|\s)#.*", "", line).strip())
        local = folder / re.sub(r"\[.*", "", line).replace("\\", "/")
        if included := _INCLUDE.fullmatch(line):
            self.read(folder / included[1].strip("\"'").replace("\\", "/"), _requirements)
        elif line.startswith("-"):
            self.remarks.append(f"{origin}: {line.split()[0]} is ignored. Packages come from your own index")
        elif line.startswith((".", "/")) or (re.match(r"[\w.-]+[/\\]", line) and local.is_dir()):
            if local.is_dir():
                self.folders.append(local.resolve())
            else:
                self.remarks.append(f"{origin}: {line} is no folder here")
        elif line:
            self.add(line, origin, parse_conda if is_conda else parse)

    def add_pip_arguments(self, arguments: Iterable[str], folder: Path, origin: str) -> None:
        words = iter(arguments)
        for word in words:
            if word in ("-r", "--requirement"):
                self.add_line(f"-r {next(words, '')}", folder, origin)
            elif word in _OPTIONS_WITH_VALUE:
                next(words, None)
            elif not word.startswith(("-", ">", "2>", "/dev/", "$", "{")):
                self.add_line(word, folder, origin)

    def read(self, path: Path, reader: Callable[["Declared", Path, str], None]) -> None:
        if (path := path.resolve()) in self.files:
            return
        self.files.append(path)
        try:
            reader(self, path, self._place(path))
        except (
            OSError,
            SyntaxError,
            ValueError,
            TypeError,
            AttributeError,
            configparser.Error,
            yaml.YAMLError,
        ) as error:
            reason = getattr(error, "strerror", None) or " ".join(str(error).split())
            self.remarks.append(f"{self._place(path)} cannot be read: {reason}")


def _requirements(found: Declared, path: Path, place: str) -> None:
    lines = _text(path).splitlines()
    is_conda = any(re.match(r"[\w.-]+=[\w.]+=\w+$|# \$ conda create", line) for line in lines)
    begun = ""
    for number, line in enumerate(lines, 1):
        if line.endswith("\\"):
            begun += line[:-1]
            continue
        # A pasted `pip list`, or a list from a README.
        line, begun = re.sub(r"^\s*([-*] +|(sudo )?pip3? install )", "", begun + line), ""
        if not re.fullmatch(r"[-=\s]*|Package\s+Version.*", line):
            found.add_line(line, path.parent, f"{place}:{number}", is_conda)


def _conda(found: Declared, path: Path, place: str) -> None:
    content = yaml.safe_load(_text(path).expandtabs(2))
    for entry in (content.get("dependencies") if isinstance(content, dict) else None) or []:
        if not isinstance(entry, dict):
            found.add(entry, place, parse_conda)
        for line in (entry.get("pip") if isinstance(entry, dict) else None) or []:
            found.add_line(str(line), path.parent, place)


def _table(found: Declared, packages: dict[str, Any], place: str) -> None:
    """Pipenv's and Poetry's."""
    for name, entry in packages.items():
        details = entry if isinstance(entry, dict) else {"version": entry}
        versions = re.sub(r"^[~^](?!=)", ">=", str(details.get("version", "")).strip("* "))
        if "git" in details:
            revision = f"@{details['ref']}" if "ref" in details else ""
            found.add(f"{name} @ git+{details['git']}{revision}", place)
        elif "path" not in details and not details.get("optional"):
            found.add(f"{name}=={versions}" if versions[:1].isdigit() else name + versions, place)


def _pipfile(found: Declared, path: Path, place: str) -> None:
    packages = tomllib.loads(_text(path)).get("packages", {})
    lock = path.with_suffix(".lock")
    locked = json.loads(_text(lock)).get("default", {}) if lock.is_file() else {}
    _table(found, {name: locked.get(name.lower(), entry) for name, entry in packages.items()}, place)


def _pyproject(found: Declared, path: Path, place: str) -> None:
    content = tomllib.loads(_text(path))
    project, poetry = content.get("project", {}), content.get("tool", {}).get("poetry", {})
    for text in project.get("dependencies", []):
        found.add(text, place)
    _table(found, poetry.get("dependencies", {}), place)
    found.commands |= project.get("scripts", {})
    if project or poetry:
        found.folders.append(path.parent)


def _add_commands(found: Declared, text: str) -> None:
    found.commands |= {name: f"{module}:{function}" for name, module, function in _ENTRY_POINT.findall(text)}


def _setup_cfg(found: Declared, path: Path, place: str) -> None:
    content = configparser.ConfigParser(interpolation=None)
    content.read_string(_text(path))
    for line in content.get("options", "install_requires", fallback="").splitlines():
        found.add_line(line.replace("file:", "-r"), path.parent, place)
    _add_commands(found, content.get("options.entry_points", "console_scripts", fallback=""))


def _strings(node: ast.AST, tree: ast.Module, seen: set[str]) -> Iterator[str]:
    """The texts that an expression is made of, through the variables that it names. Nothing is run."""
    match node:
        case ast.Constant(str(text)):
            yield from filter(str.strip, text.splitlines())
        case ast.List() | ast.Tuple() | ast.Set() | ast.BinOp(op=ast.Add()) | ast.Starred():
            yield from (text for part in ast.iter_child_nodes(node) for text in _strings(part, tree, seen))
        case ast.Dict(keys, values):
            named = (
                value for key, value in zip(keys, values) if getattr(key, "value", "") == "console_scripts"
            )
            yield from (text for value in named for text in _strings(value, tree, seen))
        case ast.Name(name) if name not in seen:
            for statement in ast.walk(tree):
                match statement:
                    case (
                        ast.Assign([ast.Name(target)], value)
                        | ast.AugAssign(ast.Name(target), _, value)
                        | ast.Call(ast.Attribute(ast.Name(target), "append" | "extend"), [value])
                    ) if target == name:
                        yield from _strings(value, tree, seen | {name})


def _named_values(tree: ast.Module) -> Iterator[tuple[Any, ast.expr]]:
    """Keyword arguments, and the items of dictionaries, which may be passed as such."""
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword):
            yield node.arg, node.value
        elif isinstance(node, ast.Dict):
            yield from ((getattr(key, "value", None), value) for key, value in zip(node.keys, node.values))


def _setup_py(found: Declared, path: Path, place: str) -> None:
    found.folders.append(path.parent)
    tree = SourceFile(str(path)).tree
    for name, value in _named_values(tree):
        if name == "install_requires":
            for text in _strings(value, tree, set()):
                found.add_line(text, path.parent, place)
        elif name == "entry_points":
            _add_commands(found, "\n".join(_strings(value, tree, set())))


def _notebook(found: Declared, path: Path, place: str) -> None:
    for arguments in _PIP_COMMAND.findall(source_text(path)):
        found.add_pip_arguments(shlex.split(arguments), path.parent, place)


_READERS = {"pipfile": _pipfile, "pyproject.toml": _pyproject, "setup.cfg": _setup_cfg, "setup.py": _setup_py}


def _is_conda_file(path: Path) -> bool:
    """Many are named after the project, and only their content tells them from other settings."""
    if _CONDA_NAME.fullmatch(path.name):
        return True
    if path.suffix not in (".yml", ".yaml") or not os.access(path, os.R_OK):
        return False
    text = _text(path)
    return bool(re.search(r"(?m)^dependencies:", text) and re.search(r"(?m)^channels:|^\s*- python\b", text))


def _reader(file: Path, root: Path) -> Any:
    path = file.relative_to(root)
    if _FOR_DEVELOPERS.search(path.stem) or _FOR_DEVELOPERS.fullmatch(path.parent.name):
        return None
    if _LIST_NAME.fullmatch(path.name) or (path.parent.name == "requirements" and path.suffix == ".txt"):
        return _requirements
    return _conda if _is_conda_file(file) else _READERS.get(path.name.lower())


def read_project(project: Project) -> Declared:
    """Of the files that describe needs, those nearest the top. Deeper ones describe parts, such as a demo."""
    found = Declared(project.root.resolve())
    readers = {path: reader for path in project.files if (reader := _reader(path, project.root))}
    depths = {path: len(path.parts) - (path.parent.name == "requirements") for path in readers}
    for depth in sorted(set(depths.values())):
        # A plain list is the likeliest to be current, and the first mention of a package decides.
        for path in sorted(
            (x for x in readers if depths[x] == depth),
            key=lambda x: (readers[x] is not _requirements, len(x.name)),
        ):
            found.read(path, readers[path])
        if found.wanted:
            break
    described = list(found.files)
    for path in (path for path in project.sources if path.suffix == ".ipynb"):
        found.read(path, _notebook)
    found.files = described
    return found
