"""The private registries, hooks and attributes with which libraries extend TensorFlow."""

import collections
import functools
import sys
import tempfile
import types

import numpy as np

from tests.harness import Cases, normal, private_module, raised

cases = Cases()
probe = cases.probe(compiled=False)
Point = collections.namedtuple("Point", "x y")


def private(tf, *paths):
    modules = [private_module(tf, f"python.{path}") for path in paths]
    return modules[0] if len(modules) == 1 else modules


def evaluated(tf, fetches, feeds=None):
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return sess.run(fetches, feeds)


@probe
def one_input_gradient_is_a_tensor(tf):
    ops, nn_grad, math_grad = private(tf, "framework.ops", "ops.nn_grad", "ops.math_grad")
    x = tf.constant([-1.0, 2.0])
    relu, product, tanh = tf.nn.relu(x).op, (x * x).op, tf.tanh(x).op
    found = [
        ops.get_gradient_function(relu)(relu, x),
        ops._gradient_registry.lookup("Tanh")(tanh, x),
        nn_grad._ReluGrad(relu, x),
        list(math_grad._MulGrad(product, x)),
    ]
    return [isinstance(each, tf.Tensor) for each in found], evaluated(tf, found)


@probe
def gradient_registry_entries_can_be_replaced(tf):
    registry = private(tf, "framework.ops")._gradient_registry
    x = tf.constant([-1.0, 2.0])
    y, entry = tf.nn.elu(x), registry._registry["Elu"]
    original = entry["type"]
    entry["type"] = lambda op, grad: 10 * original(op, grad)
    changed = tf.gradients(y, x)
    entry["type"] = original
    facts = "Elu" in registry._registry, "Elk" in registry.list(), raised(registry.lookup, "Elk")
    return facts, registry.lookup("StopGradient"), evaluated(tf, [changed, tf.gradients(y, x)])


@probe
def op_definitions(tf):
    op_def_registry, c_api_util, registry = private(
        tf, "framework.op_def_registry", "framework.c_api_util", "framework.registry"
    )
    known = op_def_registry.get_registered_ops()
    own = registry.Registry("things")
    own.register(len)
    return [
        [argument.name for argument in known["Conv2D"].input_arg],
        ["Relu" in known, "Nothing" in known, known["RandomUniform"].is_stateful],
        [attr.name for attr in c_api_util.ApiDefMap().get_op_def("MatMul").attr],
        [list(own.list()), own.lookup("len") is len, raised(own.register, len)],
    ]


@probe
def session_conversions(tf):
    session = private(tf, "client.session")

    class Pair:
        def __init__(self, first, second):
            self.parts = [first, second]

    session.register_session_run_conversion_functions(
        Pair,
        lambda pair: (pair.parts, np.sum),
        lambda pair, value: [(part, value) for part in pair.parts],
        lambda pair: pair.parts,
    )
    pair = Pair(tf.placeholder(tf.float32), tf.placeholder(tf.float32))
    scaled, nothing = Pair(pair.parts[0] * 2, pair.parts[1] * 5), tf.no_op(name="nothing")
    handler = session._FetchHandler(tf.get_default_graph(), {"a": scaled, "b": nothing}, {})
    with tf.Session() as sess:
        return [
            sess.run({"sum": scaled, "rest": (pair.parts[0], nothing)}, {pair: 3.0}),
            sess.partial_run(sess.partial_run_setup([scaled], [pair]), scaled, {pair: 1.0}),
            sess.make_callable(scaled, pair.parts)(1.0, 2.0),
            [x.name for x in handler.fetches() + handler.targets()],
            raised(session.register_session_run_conversion_functions, Pair, None),
            isinstance(sess, session.BaseSession) and isinstance(sess, session.SessionInterface),
        ]


@probe
def control_flow_contexts(tf):
    util, flow = private(tf, "ops.control_flow_util", "ops.control_flow_ops")
    graph, seen = tf.get_default_graph(), []

    def look(x):
        context, op = graph._get_control_flow_context(), tf.negative(x).op
        is_loop = isinstance(context, flow.WhileContext)
        seen.append([is_loop, context.IsCondContext(), context.outer_context is None])
        seen.append([util.IsInWhileLoop(op), util.IsInCond(op), util.IsInXLAContext(op)])
        seen.append([op._get_control_flow_context() is context, util.GetContainingXLAContext(context)])
        seen.append([util.GetContainingWhileContext(context).name, is_loop or context.branch])
        return x + 1

    tf.while_loop(lambda i: i < 2, lambda i: tf.cond(look(i) > 0, lambda: look(i), lambda: i), [0])
    tests = util.IsLoopSwitch, util.IsCondSwitch, util.IsLoopMerge, util.IsCondMerge, util.IsLoopExit
    kinds = [[op.name for op in graph.get_operations() if test(op)][:2] for test in tests]
    return seen, kinds, graph._get_control_flow_context(), util.GraphOrParentsInXlaContext(graph)


@probe
def nodes_are_edited_in_place(tf):
    x, other = tf.constant([[1.0, 2.0], [3.0, 4.0]]), tf.constant([[0.0, 1.0], [1.0, 0.0]])
    counter, product = tf.Variable(0), tf.matmul(x, x)
    product.op._set_attr("transpose_a", tf.AttrValue(b=True))
    product.op._update_input(1, other)
    product.op._add_control_inputs([tf.assign_add(counter, 1).op])
    product.op._set_device("/cpu:0")
    with tf.Session() as sess:
        sess.run(counter.initializer)
        values = sess.run(product), sess.run(counter)
    walked = private(tf, "ops.op_selector").get_backward_walk_ops(product.op, control_inputs=True)
    facts = [product.device, product.op._output_types, product._shape_tuple(), product._op is product.op]
    return values, facts, sorted(op.name for op in walked), raised(product.op._add_control_input, product)


@probe
def graph_attributes(tf):
    graph = tf.get_default_graph()
    with tf.name_scope("outer"), graph._attr_scope({"_mark": tf.AttrValue(s=b"on")}):
        marked, stack = tf.constant(1, name="marked").op, graph._name_stack
        with graph._attr_scope({"_mark": None}):
            plain = tf.constant(1).op
    graph.finalize()
    graph._unsafe_unfinalize()
    graph._name_stack = "given"
    later = tf.no_op().name
    graph._name_stack = ""
    marks = marked.get_attr("_mark"), "_mark" in plain.node_def.attr
    return stack, marks, later, sorted(graph._nodes_by_name), graph._last_id, list(graph._functions)


@probe
def a_plain_wrapper_has_its_own_parameters(tf):
    inspect, function_utils, decorator = private(
        tf, "util.tf_inspect", "util.function_utils", "util.tf_decorator"
    )
    given = []

    def model_fn(features, labels, mode):
        return tf.estimator.EstimatorSpec(mode, predictions=features)

    @functools.wraps(model_fn)
    def wrapper(features, labels, mode, params=None):
        given.append(params)
        return model_fn(features, labels, mode)

    with tempfile.TemporaryDirectory() as folder:
        estimator = tf.estimator.Estimator(wrapper, folder, params={"rate": 2})
        estimator.model_fn(tf.ones([1]), None, "infer", estimator.config)
    marked = decorator.make_decorator(model_fn, lambda *args: None)
    specs = [inspect.getfullargspec(each).args for each in (wrapper, marked)]
    return given, specs, function_utils.fn_args(wrapper)


@probe
def values_under_other_keys_are_not_paired(tf):
    nest = private(tf, "util.nest")
    tree, other = {"a": 1, "b": 2}, {"b": 3, "c": 4}
    return raised(nest.flatten_up_to, tree, other), raised(nest.map_structure_up_to, tree, max, tree, other)


@probe
def nest_paths(tf):
    nest = private(tf, "util.nest")
    tree = {"b": [1, Point(2, 3)], "a": 4}
    return [
        nest.flatten_with_tuple_paths(tree),
        nest.flatten_with_joined_string_paths(tree, "."),
        nest.map_structure_with_paths(lambda path, x, y: f"{path}={x + y}", tree, tree),
        nest.map_structure_with_tuple_paths_up_to({"a": 0, "b": 0}, lambda path, x: path, tree),
        nest.get_traverse_shallow_structure(lambda x: not isinstance(x, tuple), tree),
        nest.get_traverse_shallow_structure(lambda x: [True, False] if x == [1, [2]] else True, [1, [2]]),
        [nest._is_namedtuple(Point(1, 2)), nest._is_namedtuple((1, 2))],
        raised(nest.map_structure_with_paths, max, [1], [1, 2]),
    ]


@probe
def decorators(tf):
    decorator, inspect, deprecation, dispatch, export = private(
        tf, "util.tf_decorator", "util.tf_inspect", "util.deprecation", "util.dispatch", "util.tf_export"
    )

    def halve(x, by=2):
        return x / by

    wrapped = decorator.make_decorator(halve, lambda *args: -halve(*args), "negated")
    old = deprecation.deprecated(None, "Do without.")(wrapped)
    dispatching = export.tf_export("math.halve")(dispatch.add_dispatch_support(halve))
    dispatch.dispatch_for_types(dispatching, str)(lambda x, by=2: x[: len(x) // by])
    layers, innermost = decorator.unwrap(old)
    with deprecation.silence():
        values = old(3), dispatching(3), dispatching("abcd"), raised(dispatching, None)
    lookup = deprecation.deprecated_argument_lookup
    return [
        [[each.decorator_name for each in layers], innermost is halve, wrapped.__name__],
        [inspect.getargspec(old), inspect.getfullargspec(old).args, values],
        [lookup("new", None, "old", 1), raised(lookup, "new", 1, "old", 2)],
    ]


@probe
def tidied_modules(tf):
    all_util, lazy_loader = private(tf, "util.all_util", "util.lazy_loader")
    module = sys.modules["tidied"] = types.ModuleType("tidied", "About it.\n\n@@listed\n@@unknown\n")
    vars(module).update(listed=1, allowed=2, stray=3, _own=4)
    all_util.remove_undocumented("tidied", ["allowed"])
    left = [name for name in vars(module) if not name.startswith("__")]
    all_util.reveal_undocumented("tidied.stray")
    names = {}
    lazy = lazy_loader.LazyLoader("local", names, "tidied")
    found = left, all_util.make_all("tidied"), list(names), lazy.stray, names["local"] is module
    del sys.modules["tidied"]
    return found


@probe
def trackables(tf):
    base, tracking, structures = private(
        tf, *(f"training.tracking.{name}" for name in ("base", "tracking", "data_structures"))
    )
    holder, auto, layer = base.Trackable(), tracking.AutoTrackable(), tf.keras.layers.Layer()
    holder._track_trackable(tf.Variable(1.0), "told")
    for each in (auto, layer):
        each.kept, each.skipped = tf.Variable(2.0), structures.NoDependency(tf.Variable(3.0))
    checkpoint = tf.train.Checkpoint(holder=holder, auto=auto, layer=layer)
    with tempfile.TemporaryDirectory() as folder, tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        keys = [key for key, _ in tf.train.list_variables(checkpoint.save(folder + "/saved"))]
    kinds = [isinstance(x, base.Trackable) for x in (auto.kept, layer, tf.train.AdamOptimizer(), 1)]
    clash = raised(holder._track_trackable, auto, "told")
    return keys, kinds, clash, [x.name for x in auto._checkpoint_dependencies], auto.skipped.name


@probe
def bases_that_are_lacking_know_their_subclasses(tf):
    composite = private(tf, "framework.composite_tensor").CompositeTensor
    return [isinstance(x, composite) for x in (tf.sparse_placeholder(tf.float32), tf.constant(1))]


@probe
def default_strategy(tf):
    variable, seen = tf.Variable(1.0), []

    def merge(strategy, value):
        seen.append([tf.distribute.get_replica_context(), tf.distribute.in_cross_replica_context()])
        total = strategy.extended.reduce_to(tf.distribute.ReduceOp.SUM, value, variable)
        return strategy.extended.update(variable, tf.assign_add, (total,))

    update = tf.distribute.get_replica_context().merge_call(merge, (tf.constant(2.0),))
    strategy = tf.distribute.get_strategy()
    mean = strategy.reduce("MEAN", strategy.experimental_run_v2(tf.square, ([1.0, 3.0],)), 0)
    return seen, tf.distribute.has_strategy(), strategy.num_replicas_in_sync, evaluated(tf, [update, mean])


@probe
def conversions_and_shapes(tf):
    ops, util, shapes, arrays, math = private(
        tf,
        "framework.ops",
        "framework.tensor_util",
        "framework.common_shapes",
        "ops.array_ops",
        "ops.math_ops",
    )
    x, variable = tf.placeholder(tf.float32, [None, 3]), tf.Variable(1.0)
    with tf.Graph().as_default():
        foreign = tf.constant(1)
    fixed = tf.zeros([2, 3])
    return [
        ops.internal_convert_to_tensor(variable, as_ref=True).dtype.name,
        [each.name for each in ops.convert_n_to_tensor([1, 2], name="many")],
        [ops._get_graph_from_inputs([1, foreign]) is foreign.graph],
        raised(ops._get_graph_from_inputs, [x, foreign]),
        util.constant_value_as_shape(tf.shape(x)).as_list(),
        shapes.broadcast_shape(tf.TensorShape([None, 1]), tf.TensorShape([4, 1, 3])).as_list(),
        [arrays.shape_internal(fixed, optimize=flag).op.type for flag in (True, False)],
        evaluated(tf, math.reduced_shape([2, 3, 5, 7], [1, -1])),
        private(tf, "framework.dtypes").float16_ref.name,
    ]


@probe
def layer_utilities(tf):
    utils = private(tf, "layers.utils")
    paddings = ("same", "valid", "full")
    return [
        [str(utils.constant_value(x)) for x in (True, 0, tf.constant(True), tf.Variable(True))],
        [utils.convert_data_format(name, 5) for name in ("channels_first", "channels_last")],
        [[utils.conv_input_length(4, 3, x, 2), utils.deconv_output_length(4, 3, x, 2)] for x in paddings],
        utils.normalize_tuple(2, 3, "size"),
    ]


@probe
def metric_pieces(tf):
    metrics = private(tf, "ops.metrics_impl")
    predictions, labels, _ = metrics._remove_squeezable_dimensions(tf.zeros([3, 1]), tf.zeros([3]), None)
    _, updates = metrics._confusion_matrix_at_thresholds(
        tf.constant([1, 0, 1]), tf.constant([0.9, 0.6, 0.2]), [0.1, 0.5], includes=("fn", "tp")
    )
    quotient = metrics._safe_scalar_div(tf.constant(1.0), tf.constant(0.0), "quotient")
    return predictions.shape.as_list(), labels.shape.as_list(), evaluated(tf, [updates, quotient])


@probe
def variable_store(tf):
    scopes, summaries, resources = private(tf, "ops.variable_scope", "ops.summary_op_util", "ops.resources")
    with tf.variable_scope("outer") as scope:
        tf.get_variable("first", [])
    store = scopes._get_default_variable_store()
    made = scope.get_variable(store, "second", [2])
    shared = scope.get_variable(store, "second", reuse=True) is made
    with summaries.summary_scope("a b", "family") as names:
        resources.register_resource(tf.constant(0, name="handle"), tf.no_op(), tf.constant(False))
    missing = evaluated(tf, resources.report_uninitialized_resources())
    return sorted(store._vars), shared, scopes._get_unique_variable_scope("outer"), names, missing


@probe
def grappler_folds_constants(tf):
    x = tf.placeholder(tf.float32, [2, 3], name="x")
    weights = tf.transpose(tf.sqrt(tf.constant(np.abs(normal(4, 3)))), name="weights")
    tf.add_to_collection("train_op", tf.matmul(x, weights, name="y"))
    tf.negative(x, name="unused")
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("constfold")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    folded = private(tf, "grappler.tf_optimizer").OptimizeGraph(config, tf.train.export_meta_graph())
    with tf.Graph().as_default():
        tf.import_graph_def(folded, name="")
        value = evaluated(tf, "y:0", {"x:0": normal(2, 3)})
    return sorted([node.name, node.op] for node in folded.node), value


@probe
def operation_from_a_node_def(tf):
    x = tf.constant([1.0, 2.0])
    node = tf.multiply(x, x).op.node_def
    node.name = "by_hand"
    made = tf.Operation(node, tf.get_default_graph(), [x, tf.negative(x)]).outputs[0]
    return made.name, made.shape.as_list(), evaluated(tf, [made, tf.gradients(made, x)])


@probe
def functional_control_flow(tf):
    loops, branches = private(tf, "ops.while_v2", "ops.cond_v2")
    x = tf.constant(3.0)
    (power,) = loops.while_loop(lambda y: y < 50, lambda y: [y * x], [x])
    chosen = branches.cond_v2(power > 0, lambda: [power], lambda: [x])
    return evaluated(tf, [chosen, tf.gradients(chosen, x)])


@probe
def loops_give_their_results_in_1_15s_forms(tf):
    x, forms = tf.constant(1.0), []
    for loop, limit in ((tf.while_loop, None), (private(tf, "ops.while_v2").while_loop, 3)):
        for start in (([x, x],), ([x],), (x,), (x, x)):
            options = {"maximum_iterations": limit, "return_same_structure": False}
            results = loop(lambda *_: x < 0, lambda *values: values, start, **options)
            forms.append(str(tf.nest.map_structure(lambda _: 0, results)))
    return forms


@probe
def flipped_cross_entropies(tf):
    nn, logits, chances = tf.contrib.nn, tf.constant(normal(2, 3)), tf.one_hot([2, 0], 3)
    losses = [
        nn.deprecated_flipped_softmax_cross_entropy_with_logits(logits, chances),
        nn.deprecated_flipped_sparse_softmax_cross_entropy_with_logits(logits, [2, 0]),
        nn.deprecated_flipped_sigmoid_cross_entropy_with_logits(logits, chances),
    ]
    return evaluated(tf, losses)


@probe
def training_helpers(tf):
    util, hooks, setter, device, variables = private(
        tf,
        *(f"training.{name}" for name in ("training_util", "basic_session_run_hooks", "device_setter")),
        "framework.device",
        "ops.variables",
    )
    tf.train.get_or_create_global_step()
    steps = [util._increment_global_step(2), util._get_or_create_global_step_read()]
    chooser = setter._ReplicaDeviceChooser(2, "/job:ps", "/job:worker", True, ["VariableV2"], lambda op: 1)
    with tf.Graph().as_default(), tf.device(chooser.device_function):
        devices = [tf.Variable(0).device, tf.constant(0).device]
        with tf.device(device.merge_device("/cpu:0")):
            devices += [tf.constant(0).device, device.canonical_name("/gpu:1")]
    names = hooks._as_graph_element("global_step").name, [x.name for x in variables._all_saveable_objects()]
    return evaluated(tf, steps), devices, names
