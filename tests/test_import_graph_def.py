import numpy as np
import pytest
from google.protobuf import text_format

import stillflow as tf
from stillflow.base import protos


def node(name, op, *inputs, **attrs):
    listed = " ".join(f"attr {{ key: '{key}' value {{ {value} }} }}" for key, value in attrs.items())
    return f"node {{ name: '{name}' op: '{op}' input: {list(inputs)} {listed} }}"


def placeholder(name, dtype="DT_FLOAT", **attrs):
    return node(name, "Placeholder", dtype=f"type: {dtype}", **attrs)


def identity(name, *inputs, **attrs):
    return node(name, "Identity", *inputs, T="type: DT_FLOAT", **attrs)


def graph_def(*parts):
    return text_format.Parse(" ".join(parts), tf.GraphDef())


def names(graph):
    return [op.name for op in graph.get_operations()]


PAIR = graph_def(placeholder("a"), identity("b", "a"))
THREE = "list { shape { dim { size: 3 } } }"


def test_each_import_gets_names_of_its_own(graph):
    for name in (None, None, "", "", "x/"):
        tf.import_graph_def(PAIR, name=name)
    assert names(graph)[::2] == ["import/a", "import_1/a", "a", "a_1", "x/a"]
    assert graph.get_operation_by_name("b_1").inputs[0].name == "a_1:0"


def test_a_new_name_avoids_scopes_and_the_files_other_names(graph):
    tf.constant(1, name="a")
    tf.constant(1, name="s/t")
    tf.import_graph_def(graph_def(*map(placeholder, ["a", "a_1", "s", "s/u"])), name="")
    assert names(graph)[2:] == ["a_2", "a_1", "s_1", "s/u"]


def test_a_long_chain_imports_in_reverse_order(graph):
    chain = tf.GraphDef(node=PAIR.node[:1])
    for index in reversed(range(3000)):
        source = f"n{index - 1}" if index else "a"
        chain.node.add(name=f"n{index}", op="Identity", input=[source], attr=PAIR.node[1].attr)
    tf.import_graph_def(chain, name="")
    assert names(graph)[-1] == "n2999"


def test_input_map_replaces_tensors_and_control_inputs():
    given, first = tf.constant([1.0, 2.0]), tf.constant(0)
    three = graph_def(placeholder("a"), identity("b", "a", "^a"))
    a, b, b_op = tf.import_graph_def(three, {"a:0": given, "^a": first}, ["a:0", "b:0", "b"])
    assert (a, b.op, b_op.inputs, b_op.control_inputs) == (given, b_op, [given], [first.op])
    assert b.shape == [2]


def test_input_map_converts_values():
    (b,) = tf.import_graph_def(PAIR, {"a": [1.0]}, ["b:0"])
    assert b.op.inputs[0].name == "import/_inputs/Const:0"


@pytest.mark.parametrize(
    "parts, options, message",
    [
        ([placeholder("a"), placeholder("a")], {}, "not unique"),
        ([identity("b", "q")], {}, "Unknown input node 'q'"),
        ([placeholder("a"), identity("b", "a:1")], {}, "invalid output 1"),
        ([placeholder("a"), identity("b", "^a", "a")], {}, "must come after"),
        ([identity("a", "b"), identity("b", "a")], {}, "cycle"),
        ([placeholder("a", "DT_INT32"), identity("b", "a")], {}, "passed int32"),
        ([placeholder("a"), identity("b", "a", "a")], {}, "takes 1 inputs"),
        ([node("a", "Placeholder")], {}, "missing attr 'dtype'"),
        ([placeholder("a", zz="i: 1")], {}, "mentions attr 'zz'"),
        ([placeholder("a", shape="i: 1")], {}, "must be of type shape"),
        ([placeholder("_a")], {}, "invalid characters"),
        ([placeholder("a", _class="list { s: 'loc:@q' }")], {}, "colocated with unknown"),
        (
            [placeholder("a"), node("b", "Unpack", "a", T="type: 1", num="i: 9999999999")],
            {},
            "not a possible",
        ),
        ([placeholder("a")], {"return_elements": ["q"]}, "not found"),
        ([placeholder("a")], {"return_elements": ["a:2"]}, "Invalid return output"),
        ([placeholder("a")], {"input_map": {"a": 1.0}, "name": ""}, "non-empty `name`"),
    ],
)
def test_a_refused_graph_adds_nothing(graph, parts, options, message):
    with pytest.raises(ValueError, match=message):
        tf.import_graph_def(graph_def(*parts), **options)
    assert not graph.get_operations()


def test_a_tensor_is_not_padded_to_a_size_that_it_only_claims():
    value = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 99999999999 } } float_val: [1, 2] }"
    with pytest.raises(ValueError, match="claims"):
        tf.import_graph_def(graph_def(node("c", "Const", dtype="type: DT_FLOAT", value=value)))


def test_mapping_a_missing_tensor_fails():
    with pytest.raises(ValueError, match=r"not found in graph_def: \[q:0\]"):
        tf.import_graph_def(PAIR, {"q": tf.constant(1.0)})


@pytest.mark.parametrize("arguments", [("text",), (PAIR, [1]), (PAIR, None, [1])])
def test_wrong_kinds_of_argument(arguments):
    with pytest.raises(TypeError):
        tf.import_graph_def(*arguments)


@pytest.mark.parametrize("producer, rank", [(21, None), (22, 0)])
def test_old_placeholders_write_an_unknown_shape_as_a_scalars(producer, rank):
    old = graph_def(placeholder("a", shape="shape {}"), f"versions {{ producer: {producer} }}")
    assert tf.import_graph_def(old, return_elements=["a:0"])[0].shape.ndims == rank


def test_stated_shapes_apply_and_must_fit():
    shaped = graph_def(placeholder("a"), identity("b", "a", _output_shapes=THREE))
    assert tf.import_graph_def(shaped, return_elements=["b:0"])[0].shape == [3]
    with pytest.raises(ValueError, match="_output_shapes"):
        tf.import_graph_def(shaped, {"a": tf.constant([1.0])})


def test_a_later_attribute_passes_at_its_producers_default():
    ops = text_format.Parse(
        "op { name: 'Placeholder' attr { name: 'zz' default_value { i: 1 } } }", protos.OpList()
    )
    (a,) = tf.import_graph_def(graph_def(placeholder("a", zz="i: 1")), None, ["a"], producer_op_list=ops)
    assert "zz" not in a.node_def.attr
    with pytest.raises(ValueError, match="zz"):
        tf.import_graph_def(graph_def(placeholder("a", zz="i: 2")), producer_op_list=ops)


def test_scopes_apply_and_colocation_is_renamed(graph):
    placed = graph_def(identity("b", "a", _class="list { s: 'loc:@a' }"), placeholder("a"))
    placed.node[1].device = "/cpu:0"
    with tf.device("/job:w/gpu:0"), graph.gradient_override_map({"Identity": "Other"}):
        a, b = tf.import_graph_def(placed, return_elements=["a", "b"])
    assert a.device == b.device == "/job:w/device:CPU:0"
    assert b.colocation_groups() == [b"loc:@import/a"]
    assert b.get_attr("_gradient_op_type") == b"Other"


def test_an_unknown_op_imports_and_is_reported_when_it_must_run():
    parts = placeholder("a"), node("z", "Zork", "a"), node("y", "Yonder", "z:1"), identity("b", "y")
    a, z, b = tf.import_graph_def(graph_def(*parts), return_elements=["a:0", "z", "b:0"])
    assert len(z.outputs) == 2
    with tf.Session() as sess:
        assert sess.run(b, {b.op.inputs[0]: 2.0}) == 2.0
        with pytest.raises(tf.errors.OpError, match=r"(?s)(?=.*Zork)(?=.*Yonder)"):
            sess.run(b, {a: 1.0})


def test_a_loop_imports_twice_and_may_change_shape(tier):
    with tf.Graph().as_default() as source:
        start = tf.placeholder(tf.float32, [1], "start")
        grown = tf.while_loop(
            lambda x: tf.size(x) < 4, lambda x: tf.concat([x, x + 1], 0), [start], [tf.TensorShape([None])]
        )
        tf.identity(grown, "grown")
    first, second = (
        tf.import_graph_def(source.as_graph_def(), {"start": tf.constant([value])}, ["grown:0"], "")[0]
        for value in (0.0, 10.0)
    )
    with tf.Session() as sess:
        np.testing.assert_array_equal(sess.run([first, second]), [[0, 1, 1, 2], [10, 11, 11, 12]])


def test_importing_inside_a_loop(tier):
    with tf.Graph().as_default() as source:
        x = tf.placeholder(tf.float32, [], "x")
        tf.identity(tf.cond(x > 2, lambda: x * 3, lambda: x + 1), "y")
    result = tf.while_loop(
        lambda x: x < 20, lambda x: tf.import_graph_def(source.as_graph_def(), {"x": x}, ["y:0"]), [1.0]
    )
    with tf.Session() as sess:
        assert sess.run(result) == 27
