"""Record the names that TensorFlow 1.15.5 offers. Run it with that Python.

A line holds a kind, a path below `tensorflow`, and names. The kinds are public, private, unloaded (a file
whose names are unknown), second (what TensorFlow 2's API adds), attributes (of a sample object), and derived
(the public classes below a class).

A name is written `name:sort=home,home`. The sort is c for a class, e for an exception, m for a module, v for
another value and l for a literal, which stands in place of the homes. A function has none. A home is another
path of the same object: first the public ones, then the module that defines it. `raw_ops.Type` is
an op's generated function, and `gradient.Type` its gradient.
"""

import importlib
import inspect
import json
import lzma
import pathlib
import re
import sys
from types import ModuleType

import tensorflow as tf
import tensorflow_estimator
from sample_objects import sample_objects
from tensorflow.python.framework import ops

TABLE = pathlib.Path(__file__).parents[1] / "src/stillflow/api/absent/names.txt.xz"
# Public namespaces that `import tensorflow` does not load.
UNLOADED = "contrib.slim.nets contrib.tensorboard.plugins.projector contrib.tensorrt"
LEFT_OUT = ("compat.v1", "compat.v2", "compiler", "contrib.keras", "contrib.quantization", "raw_ops")
OP_TYPES = {name.lower(): name for name in dir(tf.raw_ops)}
GRADIENT_OF = {}
PACKAGES = ("tensorflow", "tensorflow_core", "tensorflow_estimator")
COPIES_OF_PUBLIC = re.compile(r"(^|\.)_?api(\.|$)")
ACT_ON_IMPORT = re.compile(r"_test$|^tools\.(pip_package|docs)|setup$|__main__|^contrib\.ignite\.|\._pywrap")


def members(module, private=False):
    names = list(getattr(module, "__all__", [])) + dir(module)
    hidden = "__" if private else "_"
    found = {name: getattr(module, name, None) for name in names if not name.startswith(hidden)}
    return {name: value for name, value in found.items() if type(value).__name__ != "_Feature"}


def below_tensorflow(module_name):
    top, _, path = module_name.partition(".")
    return path if top in PACKAGES else None


def is_private(path):
    return "python" in path.split(".") or path.split(".")[0] in ("core", "examples", "tools")


def is_namespace(path, module):
    """Whether `module`, which attributes lead to, is meant to be used there."""
    is_generated = {"_api", "_v1", "_v2"} & set(module.__name__.split("."))
    is_package = path.rpartition(".")[0] in ("contrib", "contrib.slim.nets") or path == "flags"
    in_place = module.__name__ == f"tensorflow.{path}" and not path.endswith("_pb2")
    return not is_private(path) and path not in LEFT_OUT and (is_generated or is_package or in_place)


def namespaces(root):
    """The public modules below `root`, by path, nearest first."""
    found = [("", root)]
    for path, module in found:
        for name, child in members(module).items():
            below = f"{path}.{name}".lstrip(".")
            if isinstance(child, ModuleType) and is_namespace(below, child):
                found.append((below, child))
    return dict(found)


def files():
    """The name that each module is imported by. Estimator's own package wins over its copy."""
    found = {}
    for package, inside in (("tensorflow", tf.python), ("tensorflow_estimator", tensorflow_estimator.python)):
        root = pathlib.Path(inside.__file__).parents[1]
        for file in sorted(root.glob("*/**/*.py")):
            path = ".".join(file.relative_to(root).with_suffix("").parts).replace(".__init__", "")
            if package == "tensorflow" or path.startswith(("python.estimator", "contrib.estimator.")):
                found[path] = f"{package}.{path}"
    return found


def imports(name):
    try:
        importlib.import_module(name)
    except Exception as error:
        print(f"{name}: {error!r:.100}")
        return False
    return True


def sort_of(value):
    if isinstance(value, ModuleType):
        return ":m"
    if inspect.isclass(value):
        return ":e" if issubclass(value, BaseException) else ":c"
    return "" if callable(value) else ":v"


def definition(value):
    """Where a function or class is defined, if it can be imported from there."""
    module, name = str(getattr(value, "__module__", "")), str(getattr(value, "__name__", ""))
    path = below_tensorflow(module)
    return f"{path}.{name}" if path and getattr(sys.modules.get(module), name, None) is value else None


def public_homes(path, name, value):
    paths = homes.get(id(value), []) if callable(value) or isinstance(value, (ModuleType, tf.DType)) else []
    ranks = {home: (home.startswith("compat.v2"), home.startswith("contrib")) for home in paths}
    paths = sorted(paths, key=lambda home: (ranks[home], not home.endswith(name)))
    if isinstance(value, ModuleType):
        return [below_tensorflow(value.__name__)] if not paths or any(ranks[paths[0]]) else paths[:1]
    is_generated = ".gen_" in path or (not paths and ".gen_" in str(getattr(value, "__module__", "")))
    if is_generated and not name.startswith("_") and name.replace("_", "") in OP_TYPES:
        return ["raw_ops." + OP_TYPES[name.replace("_", "")]]
    if path in public or path in second:
        return paths[:1]
    # Stillflow may have only one of several.
    return [home for home in paths if not any(ranks[home])] or paths[:1]


def entry(path, name, value):
    is_constant = name.isupper() and not name.startswith("_") and type(value) in (str, int, float, bool)
    if is_constant and re.fullmatch(r"\S{1,60}", json.dumps(value)):
        return f"{name}:l={json.dumps(value)}"
    found = public_homes(path, name, value)
    if callable(value) and path not in public and path not in second:
        found.append(definition(value))
    found += [f"gradient.{op_type}" for op_type in GRADIENT_OF.get(id(value), [])[:1]]
    others = [home for home in dict.fromkeys(found) if home not in (None, f"{path}.{name}".lstrip("."))]
    return f"{name}{sort_of(value)}={','.join(others)}".rstrip("=")


def entries(path, module, private=False):
    for name, value in sorted(members(module, private).items()):
        is_module = isinstance(value, ModuleType)
        is_foreign = is_module and (name.startswith("_") or not value.__name__.startswith("tensorflow"))
        is_raw = private and getattr(tf.raw_ops, name, False) is value
        is_plumbing = name.startswith("_") and re.search(r"\.gen_|_pb2$|pywrap", path)
        if not (is_foreign or is_raw or is_plumbing or name.endswith("_eager_fallback")):
            yield entry(path, name, value)


for path in UNLOADED.split():
    importlib.import_module(f"tensorflow.{path}")

for op_type in sorted(ops._gradient_registry.list()):
    if ops._gradient_registry.lookup(op_type) is not None:
        GRADIENT_OF.setdefault(id(ops._gradient_registry.lookup(op_type)), []).append(op_type)

public = namespaces(tf)
second = {f"compat.v2.{path}".rstrip("."): module for path, module in namespaces(tf.compat.v2).items()}
homes = {}
for path, module in {**public, **second}.items():
    for name, value in members(module).items():
        homes.setdefault(id(value), []).append(f"{path}.{name}".lstrip("."))

rows = [("public", path, list(entries(path, module))) for path, module in public.items()]
rows += [("private", path, list(entries(path, module))) for path, module in second.items()]
for path, module in namespaces(tf.compat.v2).items():
    rows.append(("second", path, sorted(set(members(module)) - set(dir(public.get(path))))))
samples = sample_objects(tf)
classes = {x for module in public.values() for x in members(module).values() if inspect.isclass(x)}
derived = {}
for kind in classes | {type(sample) for sample in samples.values()}:
    for base in filter(definition, kind.__mro__[1:]):
        home = [*public_homes("python", base.__name__, base), definition(base)][0]
        derived.setdefault(home, set()).add(kind.__name__)
rows += [("derived", home, sorted(names)) for home, names in derived.items()]
for label, sample in samples.items():
    rows.append(("attributes", label, [name for name in dir(sample) if not name.startswith("__")]))
for path, full_name in files().items():
    if path in public or COPIES_OF_PUBLIC.search(path):
        continue
    if ACT_ON_IMPORT.search(path) or not imports(full_name):
        rows.append(("unloaded", path, []))
    else:
        rows.append(("private", path, list(entries(path, sys.modules[full_name], private=True))))
text = "".join(f"{kind}\t{path}\t{' '.join(names)}\n" for kind, path, names in sorted(rows))
TABLE.write_bytes(lzma.compress(text.encode()))
