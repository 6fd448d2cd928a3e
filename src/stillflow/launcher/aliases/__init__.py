"""Modules under `tensorflow` that are second names for what Stillflow has elsewhere.

A key is a path below `tensorflow`, and the packages above it exist by implication. Values are paths below
`stillflow`. A row of SAME_MODULES is that very module. A row of ALIASES finds each name in the first of
its modules that has it. No row is needed for `public`, for the `_pb2` modules, or for a private module whose
names are public elsewhere: 1.15's recorded names (api/absent/record.py) lead to those.
"""

from stillflow.launcher.aliases import contrib, estimator, framework, keras, ops, training

_FAMILIES = (contrib, estimator, framework, keras, ops, training)
SAME_MODULES: dict[str, str] = {
    path: module for family in _FAMILIES for path, module in getattr(family, "SAME_MODULES", {}).items()
}
ALIASES = {path: row for family in _FAMILIES for path, row in family.ALIASES.items()}


def sources_of(path: str) -> tuple[str, ...]:
    row = ALIASES.get(path, ())
    return (row,) if isinstance(row, str) else row
