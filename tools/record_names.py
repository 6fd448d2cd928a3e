"""Record the names that TensorFlow 1.15.5 offers. Run it with that Python.

A line holds a kind (public, private, unloaded, or second for TensorFlow 2's API), a module's path below
`tensorflow`, and its names. `name=path` says that the name is a second one for what is at that path.
"""

import importlib
import inspect
import lzma
import pathlib
import sys
from types import ModuleType

import tensorflow as tf

TABLE = pathlib.Path(__file__).parents[1] / "src/stillflow/api/absent/names.txt.xz"
# What programs import by name, and `import tensorflow` does not load.
UNLOADED = """
    contrib.slim.nets contrib.tensorboard.plugins.projector contrib.tensorrt tools.graph_transforms
    examples.tutorials.mnist.input_data python.client.device_lib python.client.timeline python.debug
    python.framework.test_util python.keras.testing_utils python.ops.nccl_ops python.tools.freeze_graph
    python.tools.inspect_checkpoint python.tools.optimize_for_inference_lib python.tools.saved_model_utils
    python.tools.strip_unused_lib
"""
LEFT_OUT = ("compat.v1", "compat.v2", "compiler", "contrib.keras", "contrib.quantization", "raw_ops")
OP_TYPES = {name.lower(): name for name in dir(tf.raw_ops)}


def members(module):
    names = getattr(module, "__all__", []) + dir(module)
    found = {name: getattr(module, name, None) for name in names if not name.startswith("_")}
    return {name: value for name, value in found.items() if type(value).__name__ != "_Feature"}


def own_path(module):
    """The path below `tensorflow` that the module is imported by, if there is one."""
    top, _, path = module.__name__.partition(".")
    return path if top == "tensorflow" else None


def is_private(path):
    return "python" in path.split(".") or path.split(".")[0] in ("core", "examples", "tools")


def is_namespace(path, module):
    """Whether `module`, which attributes lead to, is meant to be used there."""
    is_generated = {"_api", "_v1", "_v2"} & set(module.__name__.split("."))
    is_package = path.rpartition(".")[0] in ("contrib", "contrib.slim.nets") or path == "flags"
    in_place = own_path(module) == path and not path.endswith("_pb2")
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


def is_generated(path, value, home):
    """Whether `value` is best stood for by its op type."""
    return ".gen_" in path or (home is None and ".gen_" in str(getattr(value, "__module__", "")))


def entry(path, name, value):
    paths = homes.get(id(value), []) if callable(value) or isinstance(value, (ModuleType, tf.DType)) else []
    home = min(paths, key=lambda home: (home.startswith("contrib"), not home.endswith(name)), default=None)
    if isinstance(value, ModuleType):
        home = own_path(value) if home is None or home.startswith("contrib") else home
    elif is_generated(path, value, home) and name.replace("_", "") in OP_TYPES:
        home = "raw_ops." + OP_TYPES[name.replace("_", "")]
    return name if home in (None, f"{path}.{name}".lstrip(".")) else f"{name}={home}"


def entries(path, module):
    held = members(module)
    for name in sorted(held):
        is_foreign = isinstance(held[name], ModuleType) and not held[name].__name__.startswith("tensorflow")
        is_raw = is_private(path) and getattr(tf.raw_ops, name, False) is held[name]
        if not (is_foreign or is_raw or name.endswith("_eager_fallback")):
            yield entry(path, name, held[name])


for path in UNLOADED.split():
    importlib.import_module(f"tensorflow.{path}")

public = namespaces(tf)
homes = {}
for path, module in public.items():
    for name, value in members(module).items():
        homes.setdefault(id(value), []).append(f"{path}.{name}".lstrip("."))

rows = [("public", path, list(entries(path, module))) for path, module in public.items()]
for path, module in namespaces(tf.compat.v2).items():
    rows.append(("second", path, sorted(set(members(module)) - set(dir(public.get(path))))))
for full_name, module in list(sys.modules.items()):
    top, _, path = full_name.partition(".")
    if top == "tensorflow" and is_private(path) and "._" not in full_name and inspect.ismodule(module):
        rows.append(("private", path, list(entries(path, module))))
listed = {path for kind, path, _ in rows if kind != "second"}
root = pathlib.Path(tf.python.__file__).parents[1]
for file in [*root.glob("python/**/*.py"), *root.glob("contrib/**/*.py")]:
    path = ".".join(file.relative_to(root).with_suffix("").parts).replace(".__init__", "")
    if path not in listed and "._" not in path:
        rows.append(("unloaded", path, []))
text = "".join(f"{kind}\t{path}\t{' '.join(names)}\n" for kind, path, names in sorted(rows))
TABLE.write_bytes(lzma.compress(text.encode()))
