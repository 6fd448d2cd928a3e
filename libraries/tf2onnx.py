# /// script
# dependencies = [
#     "tf2onnx==1.16.1", "onnx==1.17.0", "flatbuffers==24.3.25", "six==1.17.0", "requests==2.34.2",
#     "certifi==2026.10.19.post1", "charset-normalizer==3.5.3", "idna==3.22", "urllib3==2.8.1",
# ]
# ///
"""A frozen text model becomes an ONNX model that gives the same scores."""

import numpy as np
import tensorflow as tf
import tf2onnx
from onnx.reference import ReferenceEvaluator

given = np.int32([[1, 4, 2], [0, 0, 3]])
words = tf.placeholder(tf.int32, [None, 3], name="words")
table = tf.nn.l2_normalize(tf.get_variable("table", [5, 4]), axis=1)
sentence = tf.reduce_mean(tf.nn.embedding_lookup(table, words), axis=1)
scores = tf.sigmoid(tf.layers.dense(sentence, 2), name="scores")
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    wanted = session.run(scores, {words: given})
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["scores"])
model, _ = tf2onnx.convert.from_graph_def(frozen, input_names=["words:0"], output_names=["scores:0"])
np.testing.assert_allclose(ReferenceEvaluator(model).run(None, {"words:0": given})[0], wanted, atol=1e-5)
