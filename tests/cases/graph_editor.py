"""Selecting, rewiring and copying parts of a graph."""

import collections
import types

import numpy as np

from tests.harness import Cases, normal, raised

cases = Cases()
FED = np.float32([3, 5])


def names(elements):
    if hasattr(elements, "name") or elements is None:
        return getattr(elements, "name", None)
    return [names(x) for x in elements]


def wiring(graph):
    return {op.name: names(op.inputs) + sorted(names(op.control_inputs)) for op in graph.get_operations()}


def seen(view):
    return names([view.ops, view.inputs, view.outputs, view.passthroughs])


def diamond(tf):
    a, p = tf.constant([1.0, 2.0], name="a"), tf.placeholder(tf.float32, [2], name="p")
    with tf.name_scope("s"):
        b = tf.add(a, p, name="b")
        c = tf.multiply(b, b, name="c")
        d, u = tf.negative(c, name="d"), tf.exp(b, name="u")
    with tf.control_dependencies([u]):
        e = tf.add(c, d, name="e")
    with tf.name_scope("t"):
        f = tf.subtract(e, a, name="f")
    g = tf.square(f, name="g")
    return types.SimpleNamespace(**locals(), graph=a.graph, ge=tf.contrib.graph_editor)


@cases.probe(compiled=False)
def selections(tf):
    n = diamond(tf)
    ge, graph = n.ge, n.graph
    waits = ge.ControlOutputs(graph)
    ordered = [
        ge.select_ops_and_ts("s/[bc]", graph=graph),
        ge.select_ops_and_ts("(?#ts)s/[bc]", "^a", n.g, n.f.op, graph=graph),
        ge.select_ts("s/c", graph=graph),
        ge.select_ops("s/", graph=graph, positive_filter=lambda op: op.type == "Neg"),
        ge.filter_ts([n.c.op], True),
        ge.filter_ts_from_regex(graph, "^s/[cd]"),
        ge.filter_ops(graph, lambda op: len(op.inputs) == 1),
        ge.get_name_scope_ops(graph, "s/"),
        ge.compute_boundary_ts([n.b.op, n.c.op, n.d.op, n.u.op]),
        ge.get_generating_ops([n.b, n.c]),
        ge.make_list_of_t([n.a, n.b.op], ignore_ops=True),
        waits.get(n.u.op),
    ]
    unordered = [
        ge.get_consuming_ops([n.b, n.c]),
        ge.get_ops_ios(n.u.op),
        ge.get_ops_ios(n.u.op, control_ios=waits),
        ge.get_forward_walk_ops(n.u.op),
        ge.get_forward_walk_ops(n.u.op, inclusive=False, control_outputs=waits),
        ge.get_forward_walk_ops(n.b, stop_at_ts=[n.e]),
        ge.get_forward_walk_ops([n.a.op], within_ops_fn=lambda op: op.type != "Mul"),
        ge.get_backward_walk_ops(n.e),
        ge.get_backward_walk_ops([n.e.op], control_inputs=True, stop_at_ts=[n.b]),
        ge.get_backward_walk_ops([n.g.op, n.d.op], within_ops=[n.g.op, n.f.op, n.a.op]),
        ge.get_backward_walk_ops([]),
        ge.get_walks_intersection_ops([n.p.op], [n.d.op], backward_inclusive=False),
        ge.get_walks_union_ops([n.f.op], [n.b.op]),
        ge.get_within_boundary_ops(graph, [n.d.op], [n.b.op, n.f.op]),
        ge.get_within_boundary_ops(graph, [n.d.op], [n.b.op, n.f.op], inclusive=False),
    ]
    faults = [
        raised(ge.select_ops, "s"),
        raised(ge.select_ops, "s", graph=graph, other=1),
        raised(ge.make_list_of_op, [n.a]),
        raised(ge.make_list_of_t, graph, allow_graph=False),
        raised(ge.get_within_boundary_ops, graph, [n.d.op], [n.d.op]),
    ]
    return names(ordered), [sorted(names(found)) for found in unordered], faults


@cases.probe(compiled=False)
def views(tf):
    n = diamond(tf)
    view = n.ge.sgv_scope("s", n.graph)
    mixed = n.ge.sgv(n.b.op, n.a, n.b, n.e)
    made = [
        view,
        mixed,
        view.remap([1], [2, 0, 0]),
        view.remap([1], [2, 0, 0]).remap_outputs_make_unique(),
        view.remap([1], [2]).remap_default(remove_input_map=False),
        view.remap_outputs_to_consumers(),
        view.remap([], [0]).remove_unused_ops(),
    ]
    facts = [view.output_index(n.d), mixed.is_passthrough(n.e), bool(n.ge.SubGraphView())]
    faults = [
        raised(view.remap_inputs, [0, 0]),
        raised(view.find_op_by_name, "e"),
    ]
    listed = names([view.consumers(), mixed.connected_inputs, view.find_op_by_name("s/u")])
    return list(map(seen, made)), facts, faults, listed, str(mixed).splitlines()[1:]


def edit(name, change):
    @cases.probe(name=name, compiled=False)
    def observe(tf):
        n = diamond(tf)
        n.h, n.i = tf.multiply(n.p, n.g, name="h"), tf.constant([7.0, 8.0], name="i")
        n.j = tf.abs(n.h, name="j")
        result = change(n, n.ge)
        parts = result if isinstance(result, tuple) else [result]
        told = [seen(x)[:3] if hasattr(x, "ops") else x if isinstance(x, int) else names(x) for x in parts]
        return told, wiring(n.graph)


edit("reroute_ts", lambda n, ge: ge.reroute_ts([n.i], [n.b]))
edit("reroute_some", lambda n, ge: ge.reroute_ts(n.i, n.c, can_modify=[n.d.op, n.e.op], cannot_modify=n.d.op))
edit("swap_ts", lambda n, ge: ge.swap_ts([n.a], [n.g]))
edit("swap_inputs", lambda n, ge: ge.swap_inputs(ge.sgv(n.b.op).remap_inputs([0]), ge.sgv(n.u.op)))
edit("reroute_inputs", lambda n, ge: ge.reroute_inputs(n.f.op, n.h.op))
edit("reroute_passthrough", lambda n, ge: ge.reroute_inputs(ge.sgv(n.i), ge.sgv(n.a))[0])
edit("swap_outputs", lambda n, ge: ge.swap_outputs(n.i.op, n.a.op))
edit("reroute_outputs", lambda n, ge: ge.reroute_outputs(n.u.op, n.f.op))
edit("reroute_ios", lambda n, ge: ge.reroute_ios(ge.sgv(n.b.op), ge.sgv(n.h.op)))
edit("detach", lambda n, ge: ge.detach(ge.sgv_scope("s", n.graph), control_ios=ge.ControlOutputs(n.graph)))
edit("detach_controls", lambda n, ge: ge.detach_inputs(n.e.op, control_inputs=True))
edit("connect", lambda n, ge: ge.connect(n.u.op, n.j.op))
edit("connect_alone", lambda n, ge: ge.connect(n.d.op, n.j.op, disconnect_first=True))
edit("bypass", lambda n, ge: ge.bypass(n.g.op))
edit(
    "controls",
    lambda n, ge: (ge.add_control_inputs(n.g.op, n.i.op), ge.remove_control_inputs(n.e.op, n.u.op)),
)


@cases.probe(compiled=False)
def refused_edits(tf):
    n = diamond(tf)
    return [
        raised(n.ge.reroute_ts, [tf.zeros([3])], [n.a]),
        raised(n.ge.reroute_ts, [tf.zeros([2], tf.int32)], [n.a]),
        raised(n.ge.swap_ts, [n.a, n.b], [n.p]),
        raised(n.ge.add_control_inputs, n.e.op, n.u.op),
        raised(n.ge.remove_control_inputs, n.g.op, n.u.op),
        raised(n.ge.graph_replace, n.b, {n.g: n.a}),
        raised(n.ge.copy, [n.b.op, n.e.op], src_scope="s"),
    ]


@cases.probe(compiled=False)
def copies(tf):
    n = diamond(tf)
    view, observed = n.ge.sgv_scope("s", n.graph), []
    tf.add_to_collection("s/own", n.c)
    tf.add_to_collection("update_ops", n.d.op)
    scoped = {"dst_scope": "k", "src_scope": "s"}
    for options in [
        {},
        {"dst_scope": "k"},
        scoped,
        dict(scoped, reuse_dst_scope=True),
        {"dst_graph": tf.Graph()},
    ]:
        copied, info = n.ge.copy(view, **options)
        kept = {key: names(copied.graph.get_collection(key)) for key in copied.graph.collections}
        back = info.original(info.transformed(n.c.op))
        found = names([info.transformed([n.b, n.g]), back, info.transformed(n.g, lambda x: x)])
        observed.append([names([copied.ops, copied.outputs]), kept, found])
    return observed


@cases.probe
def replacements(tf):
    n = diamond(tf)
    pair = collections.namedtuple("Pair", "left right")
    replaced = n.ge.graph_replace({"g": n.g, "rest": [pair(n.a, n.d)]}, {n.p: n.a * 2}, dst_scope="again")
    _, info = n.ge.copy_with_input_replacements([n.b.op, n.u.op], {n.a: n.p})
    values = tf.Session().run([replaced["g"], replaced["rest"][0].right, info.transformed(n.u)], {n.p: FED})
    return values, names(replaced["rest"]), wiring(n.graph)


@cases.probe
def custom_handler(tf):
    n = diamond(tf)

    def doubled(info, op, new_inputs):
        made, outputs = n.ge.copy_op_handler(info, op, new_inputs)
        with info.graph_.as_default():
            return made, [x * 2 for x in outputs] if op.type == "Mul" else outputs

    copier, graph = n.ge.Transformer(), tf.Graph()
    copier.transform_op_handler = doubled
    _, info = copier(n.graph, graph, "", "")
    return tf.Session(graph=graph).run(info.transformed(n.d), {info.transformed(n.p): FED})


@cases.probe
def unrolled_descent(tf):
    """Differentiates a loss through a step of another player's training."""
    mine, theirs = tf.Variable(normal(3, 2)), tf.Variable(normal(2, 1))
    loss = tf.reduce_sum(tf.tanh(tf.matmul(tf.matmul(normal(4, 3), mine), theirs)) ** 2)
    (slope,) = tf.gradients(loss, theirs)
    now = theirs.value()
    after_one = now + 0.1 * slope
    after_two = tf.contrib.graph_editor.graph_replace(after_one, {now: after_one})
    unrolled = tf.contrib.graph_editor.graph_replace(loss, {now: after_two})
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess.run([loss, unrolled, tf.gradients(unrolled, mine)])


def _with_flow(tf, x, flag):
    branch = tf.cond(flag, lambda: x * x, lambda: x + 1)
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * branch + 1), (0, x))[1]


@cases.probe
def copied_control_flow(tf):
    ge, graph = tf.contrib.graph_editor, tf.Graph()
    x, flag = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.bool, [])
    y = _with_flow(tf, x, flag)
    _, info = ge.copy(tf.get_default_graph(), graph, "other")
    sess = tf.Session(graph=graph)
    return [
        sess.run(info.transformed(y), {info.transformed(x): FED, info.transformed(flag): on}) for on in (0, 1)
    ]


@cases.probe
def rewired_constants(tf):
    x = tf.placeholder(tf.float32, [None])
    count, scale = tf.constant(2), tf.constant(2.0)
    y = tf.reduce_sum(x[: count + 1]) * tf.exp(scale)
    tf.contrib.graph_editor.reroute_ts([tf.size(x) - 1, x[0]], [count, scale])
    return tf.Session().run(y, {x: np.arange(1, 6)})
