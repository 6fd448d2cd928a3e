import numpy as np
import pytest

import stillflow as tf
from stillflow.api.graphs.pruning import optimize_for_inference
from stillflow.api.saved_model.freeze_tool import freeze_graph


def run_frozen(graph_def, feeds):
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.import_graph_def(graph_def, name="")
        return sess.run("y:0", feeds)


def freeze(**options):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"], **options)


def build():
    x = tf.placeholder(tf.float32, name="x")
    y = tf.add(tf.identity(x, "same") * tf.Variable(2.0, name="a"), tf.Variable(1.0, name="b"), "y")
    tf.square(y, "unused")
    return x, y


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_freeze_inside_loops_and_branches(tier, use_resource):
    table = tf.Variable([1.0, 2.0, 3.0], use_resource=use_resource)

    def step(i, total):
        return i + 1, total + tf.cond(i > 0, lambda: tf.gather(table, i), lambda: tf.reduce_sum(table))

    tf.identity(tf.while_loop(lambda i, _: i < 3, step, [0, 0.0])[1], "y")
    frozen = freeze()
    assert not [node.op for node in frozen.node if "Var" in node.op or node.op.startswith("Ref")]
    assert run_frozen(frozen, {}) == 11


@pytest.mark.parametrize(
    "options", [{"variable_names_whitelist": ["a"]}, {"variable_names_blacklist": ["b"]}]
)
def test_only_the_chosen_variables_freeze(options):
    build()
    types = {node.name: node.op for node in freeze(**options).node}
    assert (types["a"], types["b"], "unused" in types) == ("Const", "VariableV2", False)


def test_pruning_keeps_the_answer():
    build()
    frozen = freeze()
    assert "Identity" not in {node.op for node in tf.graph_util.remove_training_nodes(frozen).node}
    pruned = optimize_for_inference(frozen, ["same"], ["y"], tf.float32.as_datatype_enum)
    assert "x" not in {node.name for node in pruned.node}
    assert run_frozen(pruned, {"same:0": 3}) == 7


def test_a_tensors_name_is_not_a_nodes(graph):
    build()
    with pytest.raises(AssertionError, match="y:0 is not in graph"):
        tf.graph_util.extract_sub_graph(graph.as_graph_def(), ["y:0"])


@pytest.mark.parametrize("source", ["input_graph", "input_meta_graph", "input_saved_model_dir"])
def test_the_tool_freezes_each_kind_of_file(tmp_path, graph, source):
    x, y = build()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(tf.global_variables()[0].assign(5.0))
        prefix = tf.train.Saver().save(sess, str(tmp_path / "model"))
        tf.saved_model.simple_save(sess, tmp_path / "export", {"x": x}, {"y": y})
    paths = {
        "input_graph": tf.train.write_graph(graph, str(tmp_path), "graph.pbtxt"),
        "input_meta_graph": prefix + ".meta",
        "input_saved_model_dir": str(tmp_path / "export"),
    }
    unused = dict.fromkeys(["input_graph", "input_saver", "restore_op_name", "filename_tensor_name"], "")
    freeze_graph(
        input_binary=False,
        input_checkpoint=prefix,
        output_node_names="y",
        output_graph=str(tmp_path / "frozen.pb"),
        clear_devices=True,
        initializer_nodes="",
        **{**unused, source: paths[source]},
    )
    frozen = tf.GraphDef.FromString((tmp_path / "frozen.pb").read_bytes())
    np.testing.assert_equal(run_frozen(frozen, {"x:0": 2}), 11)


@pytest.mark.parametrize("source", ["input_graph", "input_meta_graph", "input_saved_model_dir"])
@pytest.mark.parametrize("use_resource", [False, True])
def test_the_freezing_tool(tmp_path, source, use_resource):
    x = tf.placeholder(tf.float32, name="x")
    with tf.device("/job:ps"):
        y = tf.multiply(x, tf.Variable(3.0, use_resource=use_resource), name="y")
    with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as sess:
        sess.run(tf.global_variables_initializer())
        text = tf.train.write_graph(sess.graph, tmp_path, "graph.pbtxt")
        checkpoint = tf.train.Saver().save(sess, str(tmp_path / "model"))
        tf.saved_model.simple_save(sess, str(tmp_path / "saved"), {"x": x}, {"y": y})
    paths = {
        "input_graph": text,
        "input_meta_graph": f"{checkpoint}.meta",
        "input_saved_model_dir": tmp_path / "saved",
    }
    given = {source: paths[source]}
    output = tmp_path / "frozen.pb"
    freeze_graph(
        given.pop("input_graph", ""), "", False, checkpoint, "y, x", "", "", output, True, "", **given
    )
    with tf.Session(graph=tf.Graph()) as sess:
        tf.import_graph_def(tf.GraphDef.FromString(output.read_bytes()), name="")
        assert sess.run("y:0", {"x:0": 2}) == 6
