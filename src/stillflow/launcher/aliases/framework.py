"""The private paths of graphs, sessions and utilities."""

_TF = ("public",)
_PRIVATE = "public._private_names"
_WRAPPED = ("public.train", "api.summary.writer")

SAME_MODULES = {
    "compat.v1": "public",
    "python.platform.app": "public.app",
    "python.platform.flags": "public.flags",
    "python.platform.tf_logging": "api.logging",
}

ALIASES: dict[str, str | tuple[str, ...]] = {
    "python.client.device_lib": "api.testing.environment",
    "python.client.session": _TF,
    "python.client.timeline": "api.timeline",
    "python.eager.backprop": "api.tape",
    "python.eager.context": ("public", "api.modes"),
    "python.framework.constant_op": _TF,
    "python.framework.device": _TF,
    "python.framework.dtypes": "base.dtypes",
    "python.framework.errors": "public.errors",
    "python.framework.errors_impl": "public.errors",
    "python.framework.function": "api.graphs.defun",
    "python.framework.graph_io": "api.saving.meta_graph",
    "python.framework.graph_util": "public.graph_util",
    "python.framework.graph_util_impl": "public.graph_util",
    "python.framework.importer": _TF,
    "python.framework.meta_graph": ("api.saving.meta_graph", "api.graphs.meta_graph_import"),
    "python.framework.ops": (
        "public",
        "api.tensor_kinds",
        "api.gradients",
        "api.saving.collection_defs",
        _PRIVATE,
    ),
    "python.framework.random_seed": _TF,
    "python.framework.smart_cond": "frameworks.layers.conditions",
    "python.framework.sparse_tensor": "graph.sparse_tensor",
    "python.framework.tensor_shape": ("public._tensor_shape", "base.tensor_shape"),
    "python.framework.tensor_spec": _TF,
    "python.framework.tensor_util": ("public", "graph.inference"),
    "python.framework.test_util": "api.testing.case",
    "python.framework.versions": _TF,
    "python.lib.io.file_io": "api.gfile",
    "python.lib.io.python_io": "public.python_io",
    "python.lib.io.tf_record": "public.python_io",
    "python.module.module": "api.module",
    "python.platform.gfile": "public.gfile",
    "python.platform.googletest": "public.test",
    "python.platform.test": "public.test",
    "pywrap_tensorflow": _WRAPPED,
    "python.pywrap_tensorflow": _WRAPPED,
    "python.util.compat": "public.compat",
    "python.util.deprecation": "api.deprecation",
    "python.util.function_utils": "api.callables",
    "python.util.nest": "base.nest",
    "python.util.tf_contextlib": "api.callables",
    "python.util.tf_decorator": "api.callables",
    "python.util.tf_inspect": "old_world.shims.inspection",
}
