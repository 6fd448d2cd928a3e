import numpy as np
import pytest

import stillflow as tf
from stillflow.api.graphs.meta_graph_import import copy_scoped_meta_graph, import_scoped_meta_graph


def build():
    x = tf.placeholder(tf.float32, [None, 2], "x")
    with tf.name_scope("s"), tf.device("/job:ps/task:0"):
        scale = tf.Variable([1.0, 2.0], name="v")
        shift = tf.Variable([3.0, 4.0], name="r", use_resource=True)
        return tf.add(x * scale, shift, name="y")


def test_collections_of_every_kind_survive():
    y = build()
    plain = {"ints": [1, 2], "floats": [1.5], "bytes": [b"\xff"]}
    for key, items in {**plain, "text": ["abc"], "nodes": [y, y.op], "objects": [object()]}.items():
        tf.get_collection_ref(key).extend(items)
    meta = tf.train.export_meta_graph()
    with tf.Graph().as_default():
        tf.train.import_meta_graph(meta, import_scope="q")
        assert {key: tf.get_collection(key) for key in plain} == plain
        assert [item.name for item in tf.get_collection("nodes")] == ["q/s/y:0", "q/s/y"]
        assert (tf.get_collection("text"), tf.get_collection("objects")) == (["q/abc"], [])
        assert [variable.name for variable in tf.global_variables()] == ["q/s/v:0", "q/s/r:0"]
        assert all(a is b for a, b in zip(tf.global_variables(), tf.trainable_variables()))


@pytest.mark.parametrize("as_text", [False, True])
def test_training_goes_on_through_a_loop(tmp_path, tier, as_text):
    w = tf.Variable(1.1, name="w")
    _, power = tf.while_loop(
        lambda i, p: i < 3, lambda i, p: (i + 1, tf.cond(i > 0, lambda: p * w, lambda: p + w)), [0, 1.0]
    )
    loss = tf.square(power - 5, name="loss")
    tf.train.MomentumOptimizer(0.001, 0.5).minimize(loss, name="train")
    saver = tf.train.Saver()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run("train")
        prefix = saver.save(sess, str(tmp_path / "model"), write_meta_graph=False)
        saver.export_meta_graph(prefix + ".meta", as_text=as_text)
        slope = sess.run(tf.gradients(loss, w))
        losses = [sess.run([loss, "train"])[0] for _ in range(3)]
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        tf.train.import_meta_graph(prefix + ".meta", import_scope="q").restore(sess, prefix)
        loss = graph.get_tensor_by_name("q/loss:0")
        np.testing.assert_allclose(sess.run(tf.gradients(loss, tf.trainable_variables())), slope, 1e-5)
        np.testing.assert_allclose([sess.run([loss, "q/train"])[0] for _ in range(3)], losses, 1e-5)


def test_an_exported_scope_needs_its_inputs_bound():
    build()
    meta = tf.train.export_meta_graph(export_scope="s")
    with tf.Graph().as_default(), tf.Session() as sess:
        with pytest.raises(ValueError, match="unbound inputs"):
            tf.train.import_meta_graph(meta)
        input_map = {"$unbound_inputs_x": tf.ones([1, 2])}
        variables = import_scoped_meta_graph(meta, True, import_scope="t", input_map=input_map)
        assert sorted(variables) == ["r:0", "v:0"]
        sess.run(tf.global_variables_initializer())
        assert sess.run("t/y:0").tolist() == [[4, 6]]


def test_a_scope_can_be_copied():
    with tf.name_scope("a"):
        tf.Variable(1.0, name="v")
    assert copy_scoped_meta_graph("a", "b")["v:0"].name == "b/v:0"


def test_export_options():
    build()
    kept, _ = tf.train.Saver(), tf.train.Saver()
    meta = tf.train.export_meta_graph(
        saver_def=kept.saver_def,
        collection_list=["variables"],
        clear_devices=True,
        clear_extraneous_savers=True,
        strip_default_attrs=True,
    )
    nodes = {node.name: node for node in meta.graph_def.node}
    assert {name.split("/")[0] for name in nodes} == {"x", "s", "save"}
    assert not nodes["s/v"].device and "container" not in nodes["s/v"].attr
    assert list(meta.collection_def) == ["variables"]
    assert [op.name for op in meta.meta_info_def.stripped_op_list.op] == sorted(
        {n.op for n in nodes.values()}
    )


def test_a_graph_without_variables_has_no_saver():
    tf.constant(1)
    assert tf.train.import_meta_graph(tf.train.export_meta_graph()) is None


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(OSError, match="does not exist"):
        tf.train.import_meta_graph(str(tmp_path / "gone.meta"))
