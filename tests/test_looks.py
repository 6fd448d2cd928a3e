"""Public functions and classes look like 1.15's to a library that inspects them.

Where they do not, the difference is of a kind that `_same_*` allows, or is listed in looks.toml.
"""

import fnmatch
import functools
import re

import tomllib

import stillflow as tf
from tests import looks

ALLOWED = tomllib.loads((looks.HERE / "looks.toml").read_text("utf-8"))["allowed"]


def _unversioned(name):
    """Within 1.x, a function's name gained `_v1` or `_v2` as TensorFlow 2 came near."""
    return re.sub(r"^_|_v[12]$|V[12]$", "", name)


def _same_parameters(ours, theirs):
    """We may spell out what 1.15 takes through `*` or `**`, and take more at the end."""
    if theirs is None or ours == theirs or (set(theirs) <= {"*", "**"} and theirs):
        return True
    named = [_unversioned(each) for each in ours if ":" not in each.partition("=")[0]]
    wanted = [_unversioned(each) for each in theirs]
    if "**" in wanted and ("**" in named or len(named) < len(ours)):
        wanted.remove("**")
    rest = named[len(wanted) :]
    return named[: len(wanted)] == wanted and all("=" in each or each in ("*", "**") for each in rest)


def _parameter_differences(path, ours, theirs):
    if not _same_parameters(ours["parameters"], theirs["parameters"]):
        yield f"{path} parameters", ours["parameters"], theirs["parameters"]


def _class_differences(path, ours, theirs, recorded):
    """Bases that are private in 1.15 are not compared, nor a property with an attribute of each instance."""
    public = {recorded[each]["name"] for each in theirs["ancestors"] if each in recorded} - {theirs["name"]}
    if {_unversioned(name) for name in public & {*theirs["bases"]}} - {*map(_unversioned, ours["bases"])}:
        yield f"{path} bases", ours["bases"], theirs["bases"]
    for each in {*theirs["ancestors"]} - {*ours["ancestors"]}:
        if each in recorded and isinstance(looks.at(tf, each), type):
            yield f"{path} is no {each}", None, None
    for each in {*ours["ancestors"]} - {*theirs["ancestors"]}:
        # Where one class of ours serves for two of 1.15's, either will do.
        twins = {x for x in ours["ancestors"] if looks.at(tf, x) is looks.at(tf, each)}
        if twins.isdisjoint(theirs["ancestors"]):
            yield f"{path} is a {each}", None, None
    for name, wanted in theirs["members"].items():
        own = ours["members"].get(name, {"kind": "value"})
        if own["kind"] != wanted["kind"]:
            aspect = "kind" if name in ours["members"] else "lacking"
            yield f"{path}.{name} {aspect}", own["kind"], wanted["kind"]
        elif "parameters" in wanted:
            yield from _parameter_differences(f"{path}.{name}", own, wanted)


@functools.cache
def differences():
    """Each as its place and aspect, with our look and 1.15's."""
    recorded, found = looks.load_recording(), []
    described = looks.describe_all(tf, recorded)
    names = {}
    for path, ours in described.items():
        names.setdefault(id(ours), set()).add(_unversioned(recorded[path]["name"]))
    for path, ours in described.items():
        theirs = recorded[path]
        if ours["kind"] != theirs["kind"]:
            found.append((f"{path} kind", ours["kind"], theirs["kind"]))
            continue
        # One function of ours may serve for several of 1.15's, and has the name of one of them.
        if _unversioned(ours["name"]) not in names[id(ours)]:
            found.append((f"{path} name", ours["name"], theirs["name"]))
        found += _parameter_differences(path, ours, theirs)
        if ours["kind"] == "class":
            found += _class_differences(path, ours, theirs, recorded)
    return {place: pair for place, *pair in found}


def unexplained():
    patterns = [pattern for group in ALLOWED for pattern in group["places"]]
    return {
        place: pair
        for place, pair in differences().items()
        if not any(fnmatch.fnmatchcase(place, pattern) for pattern in patterns)
    }


def test_public_names_look_like_those_of_tensorflow():
    assert unexplained() == {}


def test_each_listed_difference_is_still_one():
    patterns = [pattern for group in ALLOWED for pattern in group["places"]]
    assert [pattern for pattern in patterns if not fnmatch.filter(differences(), pattern)] == []


def test_optimizers_derive_first_from_optimizer():
    """GPflow finds them by `__base__`."""
    kinds = [getattr(tf.train, name) for name in dir(tf.train) if re.fullmatch(r"\w+Optimizer", name)]
    assert len(kinds) > 10 and {kind.__base__ for kind in kinds} == {tf.train.Optimizer}
