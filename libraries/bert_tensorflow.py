# /// script
# dependencies = ["bert-tensorflow==1.0.1", "six==1.17.0"]
# ///
"""A tiny BERT learns, with its own optimizer, whether a sentence holds a certain word."""

import numpy as np
import tensorflow as tf
from bert import modeling, optimization

tf.set_random_seed(1)
sentences = np.random.RandomState(8).randint(6, size=(32, 4)).astype("int32")
holds_word = (sentences == 5).any(axis=1).astype("int32")
config = modeling.BertConfig(6, 16, 1, 2, 16, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
model = modeling.BertModel(config, True, tf.constant(sentences))
logits = tf.layers.dense(model.get_pooled_output(), 2)
loss = tf.losses.sparse_softmax_cross_entropy(holds_word, logits)
train = optimization.create_optimizer(loss, 0.005, 100, 10, use_tpu=False)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(80):
        session.run(train)
    assert (session.run(logits).argmax(axis=1) == holds_word).all()
