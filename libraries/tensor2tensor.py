# /// script
# dependencies = [
#     "tensor2tensor==1.14.1", "kfac==0.2.0", "tensorflow-gan==2.0.0", "tensorflow-hub==0.7.0",
#     "gym==0.17.3", "sympy==1.10.1", "mpmath==1.3.0", "pypng==0.20220715.0", "mesh-tensorflow==0.1.4",
#     "gin-config==0.3.0", "future==1.0.0", "tensorflow-datasets==1.2.0", "tensorflow-metadata==0.15.0",
#     "attrs==23.2.0", "dill==0.3.7", "promise==2.3", "psutil==6.0.0", "termcolor==2.3.0", "tqdm==4.66.5",
#     "wrapt==1.16.0", "requests==2.34.2", "certifi==2026.10.19.post1", "charset-normalizer==3.5.3",
#     "idna==3.22", "urllib3==2.8.1", "tensorflow-probability==0.8.0", "six==1.17.0", "cloudpickle==1.6.0",
#     "decorator==4.4.2", "gast==0.2.2",
# ]
# ///
"""A small Transformer learns to reverse four sequences, and beam search gives them back."""

import numpy as np
import tensorflow as tf
from tensor2tensor.data_generators import problem_hparams
from tensor2tensor.models import transformer

END = 1
words = np.int32([[2, 3, 4], [5, 2, 3], [4, 4, 5], [3, 5, 2]])
source, target = (np.pad(x, [(0, 0), (0, 1)], constant_values=END) for x in (words, words[:, ::-1]))
tf.set_random_seed(0)


hparams = transformer.transformer_tiny()
hparams.parse("hidden_size=16,filter_size=16,num_heads=2,num_hidden_layers=1")
hparams.parse("layer_prepostprocess_dropout=0,attention_dropout=0,relu_dropout=0")
features = {"inputs": tf.constant(source[..., None, None]), "target_space_id": tf.constant(0)}
network = transformer.Transformer(hparams, "train", problem_hparams.test_problem_hparams(6, 6, hparams))
loss = network({**features, "targets": tf.constant(target[..., None, None])})[1]["training"]
step = tf.train.AdamOptimizer(0.01).minimize(loss)
network.set_mode("infer")
with tf.variable_scope(tf.get_variable_scope(), reuse=True):
    decoded = network.infer(features, decode_length=1, beam_size=2)["outputs"]
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(100):
        session.run(step)
    np.testing.assert_array_equal(session.run(decoded)[:, :4], target)
