"""Functions and classes whose keyword arguments were renamed."""

import pkgutil
from collections.abc import Callable
from typing import Any


def _renaming(target: str, **new_names: str) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        renamed = {new_names.get(name, name): value for name, value in options.items()}
        return pkgutil.resolve_name(target)(*arguments, **renamed)

    return call


OneHotEncoder = _renaming("sklearn.preprocessing:OneHotEncoder", sparse="sparse_output")
TSNE = _renaming("sklearn.manifold:TSNE", n_iter="max_iter")
