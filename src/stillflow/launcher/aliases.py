"""Modules under `tensorflow` that are second names for what Stillflow has elsewhere.

A key is a path below `tensorflow`, and the packages above it exist by implication. Values are paths below
`stillflow`: a string is that very module, and a tuple is a module that finds each name in the first of
those that has it. `public` needs no rows, and nor do the `_pb2` modules.
"""

ALIASES: dict[str, str | tuple[str, ...]] = {
    "compat.v1": "public",
    "python.framework.dtypes": "base.dtypes",
    "python.framework.errors": "public.errors",
    "python.framework.errors_impl": "public.errors",
    "python.framework.ops": ("public",),
    "python.framework.tensor_shape": "base.tensor_shape",
    "python.util.compat": "public.compat",
    "python.util.nest": "public.nest",
}
