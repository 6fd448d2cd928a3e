"""A SavedModel's signatures as functions, and the other ways in which TF Hub applies a stored graph."""

import os
import tempfile

import numpy as np

from tests.harness import Cases, normal, raised

cases = Cases()
WORDS = ["owl", "elk", "bat"]


def export(tf, folder):
    vocabulary = os.path.join(folder, "words.txt")
    with open(vocabulary, "w") as file:
        file.write("bat\nowl\n")
    with tf.Graph().as_default(), tf.Session() as sess:
        words, scale = tf.placeholder(tf.string, [None]), tf.placeholder(tf.float32, [])
        table = tf.contrib.lookup.index_table_from_file(vocabulary, num_oov_buckets=1)
        rows = tf.get_variable("net/rows", initializer=normal(3, 2), use_resource=True)
        looked_up = tf.gather(rows, table.lookup(words), name="looked_up")
        scaled = tf.cond(scale > 0, lambda: looked_up * scale, lambda: -looked_up)
        sess.run(rows.initializer)
        assets = tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS)
        signature = tf.saved_model.predict_signature_def({"words": words, "scale": scale}, {"y": scaled})
        builder = tf.saved_model.Builder(os.path.join(folder, "model"))
        builder.add_meta_graph_and_variables(
            sess, ["a"], {"f": signature}, assets, main_op=tf.tables_initializer()
        )
        builder.add_meta_graph(["b"])
        builder.save()
    os.remove(vocabulary)
    return os.path.join(folder, "model")


@cases.probe(compiled=False)
def signatures_as_functions(tf):
    with tempfile.TemporaryDirectory() as folder:
        path = export(tf, folder)
        first, second = tf.saved_model.load_v2(path, ["a"]), tf.compat.v2.saved_model.load(path, "a")
        words, (rows,) = tf.constant(WORDS), first.variables
        results = [
            model.signatures["f"](words=words, scale=tf.constant(2.0))["y"] for model in (first, second)
        ]
        results.append(
            tf.map_fn(lambda x: first.signatures["f"](words=words, scale=x)["y"], np.float32([3, -1]))
        )
        results.append(first.prune("Placeholder:0", {"rows": "looked_up:0"})(words))
        sess = tf.Session()
        sess.run(tf.global_variables_initializer())
        sess.run(tf.tables_initializer())
        before = sess.run(results)
        sess.run(rows.assign(rows * 2))
        faults = [raised(tf.saved_model.load_v2, path), raised(first.signatures["f"], words=words)]
        return before, sess.run(results[:2]), rows.name, rows.trainable, tf.trainable_variables(), faults


@cases.probe(compiled=False)
def importing_into_a_loop(tf):
    with tf.Graph().as_default() as stored:
        tf.multiply(tf.placeholder(tf.float32, [], "x"), tf.placeholder(tf.float32, [], "factor"), "y")
    factor = tf.constant(3.0)

    def body(x):
        inside = tf.get_default_graph()._get_control_flow_context().AddValue(factor)
        return tf.import_graph_def(stored.as_graph_def(), {"x": x, "factor": inside}, ["y:0"])[0]

    y = tf.map_fn(body, np.float32([1, 2]))
    return tf.Session().run(y)


@cases.probe(compiled=False)
def a_layer_adopts_a_variable(tf):
    layer, variable = tf.keras.layers.Layer(), tf.Variable([1.0, 2.0], use_resource=True)
    adopted = layer.add_weight(
        variable.name, variable.shape, trainable=False, getter=lambda *_, **__: variable
    )
    return adopted is variable, len(layer.non_trainable_weights), len(tf.global_variables())
