"""When a project was written."""

import datetime
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from stillflow.cli.setup import catalog
from stillflow.cli.setup.requirements import Wanted

# A later commit is a repair or a copy, and says nothing of the libraries that the code was written for.
_END_OF_THE_ERA = "2021-12-31"
# TensorFlow 1.0 came in February 2017, and 1.15 in October 2019.
_FIRST_RELEASE, _DAYS_BETWEEN_RELEASES = datetime.date(2017, 2, 15), 65
_DAYS_IN_USE = 180


def _last_change(root: Path) -> str:
    """Of the code. A fix to a README may come years later."""
    command = [
        "git",
        "-c",
        "log.showSignature=false",
        "log",
        "--format=%as",
        "--no-merges",
        "--",
        "*.py",
        "*.ipynb",
    ]
    try:
        dates = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.split()
    except FileNotFoundError:
        return ""
    return max((date for date in dates if date <= _END_OF_THE_ERA), default="")


def project_date(root: Path, wanted: Iterable[Wanted]) -> tuple[str | None, str]:
    """The date, if there is a sign of one, and that sign."""
    if date := _last_change(root):
        return date, "the last change to its code"
    for each in wanted:
        if catalog.TENSORFLOW.fullmatch(each.name) and (
            pin := re.match(r"[=~]=([01])\.(\d+)", each.versions)
        ):
            days = int(pin[1]) * (int(pin[2]) * _DAYS_BETWEEN_RELEASES + _DAYS_IN_USE)
            return str(_FIRST_RELEASE + datetime.timedelta(days)), f"the time of {each}"
    return None, "the end of TensorFlow 1's years"
