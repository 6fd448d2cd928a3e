"""Lists what libraries ask of TensorFlow 1.15.5 and Stillflow lacks: `python tools/scan_libraries.py DIR...`.

Each folder is one library. Its code is read, never run, and its tests are left out. What most libraries use
comes first. A `!` marks a library that uses the name while one of its files is imported.

Attributes are told by name alone: one counts if an object of 1.15 has it, ours does not, and the library
never defines it.
"""

import ast
import collections
import pathlib
import re
import sys
import warnings
from collections.abc import Iterator

from sample_objects import sample_objects

import stillflow
from stillflow.api.absent import record
from stillflow.cli.check.references import Reference, references
from stillflow.cli.check.tensorflow_names import imports_anyway, lacking
from stillflow.launcher.finder import PACKAGES, redirect_imports
from stillflow.old_world.python2.choice import readable_files

TESTS = re.compile(r"(^|/)(tests?|testdata)/|_test\.py$|(^|/)test_[^/]*$")
Users = dict[str, dict[str, bool]]
"""For each name, the libraries that use it, and whether they do on import."""


def trees(folder: pathlib.Path) -> list[ast.Module]:
    paths = [path for path in folder.rglob("*.py") if not TESTS.search(path.relative_to(folder).as_posix())]
    return [source.tree for source in readable_files(list(map(str, paths)))]


def lines_in_functions(tree: ast.Module) -> set[int]:
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return {line for node in functions for line in range(node.body[0].lineno, (node.end_lineno or 0) + 1)}


def missing_name(reference: Reference) -> str | None:
    """The shortest part of the reference that cannot be used, if 1.15 has it."""
    if reference.module.partition(".")[0] not in PACKAGES:
        return None
    if not (reason := lacking(reference.module, reference.attributes)):
        return None
    path = re.sub(r"^\w+\.(compat\.v1\.)?", "", reason.split()[0])
    return path if imports_anyway(reason) or "not supported" in reason else None


def missing_attributes() -> dict[str, list[str]]:
    """Each attribute that one of our objects lacks, with the classes that have it in 1.15."""
    found = collections.defaultdict(list)
    for label, sample in sample_objects(stillflow).items():
        for name in set(record.modules("attributes")[label].split()) - set(dir(sample)):
            found[name].append(label)
    return found


def foreign_attributes(files: list[ast.Module]) -> set[str]:
    """The attributes that a library reads and does not make."""
    read, made = set(), set()
    for node in (node for tree in files for node in ast.walk(tree)):
        if isinstance(node, ast.Attribute):
            is_on_self = isinstance(node.value, ast.Name) and node.value.id == "self"
            (made if is_on_self and isinstance(node.ctx, ast.Store) else read).add(node.attr)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            made.add(node.name)
    return read - made


def scan(folders: list[pathlib.Path]) -> tuple[Users, Users]:
    names: Users = collections.defaultdict(dict)
    attributes: Users = collections.defaultdict(dict)
    owners = missing_attributes()
    for folder in folders:
        files = trees(folder)
        for tree in files:
            later = lines_in_functions(tree)
            for reference in references(tree):
                if path := missing_name(reference):
                    on_import = reference.line not in later and not reference.optional
                    names[path][folder.name] = names[path].get(folder.name, False) or on_import
        for name in foreign_attributes(files) & owners.keys():
            if name.startswith("_"):
                attributes[f"{'|'.join(owners[name])}.{name}"][folder.name] = False
    return names, attributes


def ranked(users: Users) -> Iterator[str]:
    for name in sorted(users, key=lambda name: (-len(users[name]), name)):
        libraries = (f"{library}!" if on_import else library for library, on_import in users[name].items())
        yield f"{len(users[name]):3} {name}  {' '.join(libraries)}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Old code has escapes that the parser warns of.
    redirect_imports()
    names, attributes = scan([pathlib.Path(folder) for folder in sys.argv[1:]])
    print("# Modules and names", *ranked(names), "", "# Private attributes", *ranked(attributes), sep="\n")
