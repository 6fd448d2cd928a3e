"""NumPy's names, all of which `scipy` had too."""

from typing import Any

import numpy as np

from stillflow.old_world.shims import arrays, census
from stillflow.old_world.shims.table import OLD_LIBRARIES, names_in
from stillflow.old_world.shims.views import load

# `from scipy import *` gave these, and loaded no subpackage.
STAR_NAMES = [
    *({*names_in("scipy", census.read("scipy").removed)} & {*arrays.STAR_NAMES}),
    *names_in("scipy", OLD_LIBRARIES.removed),
]


def __getattr__(name: str) -> Any:
    target = OLD_LIBRARIES.changed.get(f"numpy.{name}") or OLD_LIBRARIES.removed.get(f"numpy.{name}")
    return load(target) if target and not name.startswith("_") else getattr(np, name)
