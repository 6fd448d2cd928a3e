"""The programs in libraries/, the docs and `stillflow setup` name the same releases."""

import re
import runpy

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from stillflow.cli.setup import catalog
from stillflow.cli.setup.tried import TRIED
from tests.programs import ROOT

pins = runpy.run_path(str(ROOT / "tools/libraries.py"))["pins"]
PROGRAMS = {program.name: pins(program) for program in ROOT.glob("libraries/*.py")}


def _release(program):
    name, version = PROGRAMS[program][0].split("==")
    return canonicalize_name(name), version


def test_each_tried_release_has_a_program_with_exact_pins():
    assert sorted(map(_release, PROGRAMS)) == sorted(
        (name, x) for name in TRIED for x in TRIED[name].versions
    )
    assert [pin for listed in PROGRAMS.values() for pin in listed if "==" not in pin] == []


def test_the_docs_list_them_and_link_their_programs():
    page = (ROOT / "docs/libraries.md").read_text("utf-8")
    rows = {
        name: re.findall(r"\[(.+?)\]\(\.\./libraries/(.+?)\)", links)
        for name, links in re.findall(r"(?m)^\| `(.+?)` \| (.+?) \|", page)
    }
    assert {name: tuple(version for version, _ in links) for name, links in rows.items()} == {
        name: tried.versions for name, tried in TRIED.items()
    }
    assert all(_release(program) == (name, version) for name in rows for version, program in rows[name])


def test_setup_takes_none_of_them_for_a_release_that_needs_tensorflow_2():
    for name, tried in TRIED.items():
        limit = SpecifierSet(catalog.LAST_FOR_TENSORFLOW_1.get(name, ""), prereleases=True)
        assert all(version in limit for version in tried.versions), name
