"""Weighs the signs in a program, and what its project declares, to say which Python it means."""

import enum

from stillflow.old_world.python2.declarations import Declaration
from stillflow.old_world.python2.reach import Program
from stillflow.old_world.python2.signs import Sign, new_signs, old_signs, relative_import_signs
from stillflow.old_world.python2.source import SourceFile


class Verdict(enum.StrEnum):
    NONE = "none"
    """There is nothing to translate."""
    PYTHON3 = "python3"
    """Python 3's meaning, with what it removed given back."""
    PYTHON2 = "python2"
    OPEN = "open"
    """Either may be meant. The run settles it, if it reaches something that only Python 2 has."""
    MIXED = "mixed"
    """Neither Python could run it, so each file speaks for itself."""


def _place(file: SourceFile, sign: Sign) -> str:
    return file.place(getattr(sign.node, "lineno", file.old_syntax_line))


def weigh(program: Program, root: str, declared: Declaration, notebooks: Declaration) -> tuple[Verdict, str]:
    """The verdict, and the place that speaks for Python 2. A firm sign that is bound to run is proof."""
    files = program.files

    def signs_of(file: SourceFile) -> list[Sign]:
        return [*old_signs(file, files), *relative_import_signs(file, files, root)]

    signs = {file: found for file in files if (found := signs_of(file))}
    old = [(file, sign) for file in signs if file in program.importable for sign in signs[file]]
    refused = [file.path for file in files if not file.is_accepted_today]
    place = next(iter([*(_place(*each) for each in old), *refused]), "")
    python3 = Verdict.PYTHON3 if place else Verdict.NONE, place
    if not old and 2 not in (declared.major, notebooks.major):
        return python3

    new = [sign for file in program.importable for sign in new_signs(file)]
    is_proved_new = any(sign.is_firm and sign.node in program.bound_to_run for sign in new)
    if proofs := [(file, sign) for file, sign in old if sign.is_firm and sign.node in program.bound_to_run]:
        is_half_ported = declared.major == 3 and not any(file.old_syntax_line for file, _ in proofs)
        return Verdict.MIXED if is_proved_new or is_half_ported else Verdict.PYTHON2, _place(*proofs[0])
    if is_proved_new or declared.major == 3:
        return python3
    if declared.major == 2:
        return Verdict.OPEN if new else Verdict.PYTHON2, declared.path
    if any(sign.is_firm for sign in new):
        return python3
    if notebooks.major == 2:
        return Verdict.PYTHON2 if old and not new else Verdict.OPEN, notebooks.path
    if new and (notebooks.major == 3 or all(sign.node in program.never_run for _, sign in old)):
        return python3
    return Verdict.OPEN, place


def verdict_on_file(source: SourceFile, program: Verdict) -> Verdict:
    """PYTHON2, PYTHON3 or OPEN: what one file means, in a program with that verdict."""
    if source.old_syntax_line:
        return Verdict.PYTHON2
    if source.has_new_syntax:
        return Verdict.PYTHON3
    if program is Verdict.MIXED:
        return Verdict.PYTHON3 if any(new_signs(source)) and not any(old_signs(source)) else Verdict.OPEN
    return program
