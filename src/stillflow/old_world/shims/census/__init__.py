"""What each library has lost since 2019, as `tools/census.py` counted it into the files beside this one."""

import functools
import os
import sys
from typing import NamedTuple

PACKAGES = {
    "PIL": "Pillow",
    "cv2": "OpenCV",
    "gensim": "gensim",
    "gym": "Gym",
    "h5py": "h5py",
    "librosa": "librosa",
    "matplotlib": "Matplotlib",
    "networkx": "networkx",
    "numpy": "NumPy",
    "pandas": "pandas",
    "python": "Python",
    "scipy": "SciPy",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "PyYAML",
}
"""What each library is called, by the name under which it is imported."""


class Census(NamedTuple):
    removed: dict[str, str]
    """The last release that had each dotted name."""
    orders: dict[str, list[str]]
    """The positional arguments of 2019, for each function where they have moved or are keywords only."""
    renamed: dict[str, dict[str, str]]
    """The new names of each function's required arguments."""
    lost: dict[str, dict[str, str]]
    """The arguments that a function no longer has, each with the last release that had it."""


def library_of(name: str) -> str | None:
    top = name.partition(".")[0]
    if top in PACKAGES:
        return top
    return "python" if top in sys.stdlib_module_names or top in read("python").removed else None


@functools.cache
def read(library: str) -> Census:
    census = Census({}, {}, {}, {})
    if library in PACKAGES:
        with open(os.path.join(os.path.dirname(__file__), f"{library}.txt"), encoding="utf-8") as file:
            for kind, first, *rest in map(str.split, file):
                if kind == "removed":
                    census.removed.update((f"{rest[0]}.{name}".lstrip("."), first) for name in rest[1:])
                elif kind == "order":
                    census.orders[first] = rest
                else:
                    getattr(census, kind)[first] = dict(entry.split("=") for entry in rest)
    return census


def release_number(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())
