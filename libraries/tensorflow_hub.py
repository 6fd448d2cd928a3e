# /// script
# dependencies = ["tensorflow-hub==0.12.0"]
# ///
"""A text module with a vocabulary file is exported, fine-tuned as a feature column, and used in Keras."""

import pathlib

import numpy as np
import tensorflow as tf
import tensorflow_hub as hub

WORDS = ["good", "bad", "fine", "awful"]
vocabulary = pathlib.Path("words.txt")
vocabulary.write_text("\n".join(WORDS))


def embed():
    words = tf.placeholder(tf.string, [None])
    ids = tf.contrib.lookup.index_table_from_file(str(vocabulary), num_oov_buckets=1).lookup(words)
    table = tf.get_variable("table", [5, 4], partitioner=tf.fixed_size_partitioner(2))
    hub.add_signature(inputs=words, outputs=tf.nn.embedding_lookup(table, ids))


with tf.Graph().as_default(), tf.Session() as session:
    module = hub.Module(hub.create_module_spec(embed))
    in_a_loop = tf.map_fn(lambda word: module([word])[0], tf.constant(WORDS), tf.float32)
    session.run([tf.global_variables_initializer(), tf.tables_initializer()])
    vectors = session.run(in_a_loop)
    module.export("module", session)
vocabulary.unlink()


def examples():
    return {"word": tf.constant(WORDS)}, [1, 0, 1, 0]


column = hub.text_embedding_column("word", "module", trainable=True)
classifier = tf.estimator.DNNClassifier([8], [column], optimizer=tf.train.AdamOptimizer(0.1))
assert classifier.train(examples, steps=40).evaluate(examples, steps=1)["accuracy"] == 1
(name,) = (name for name in classifier.get_variable_names() if name.endswith("module/table"))
assert not np.allclose(classifier.get_variable_value(name)[:4], vectors)

model = tf.keras.Sequential([hub.KerasLayer("module", input_shape=[], dtype=tf.string)])
tf.keras.backend.get_session().run(tf.tables_initializer())
np.testing.assert_allclose(model.predict(np.array(WORDS)), vectors, atol=1e-6)
