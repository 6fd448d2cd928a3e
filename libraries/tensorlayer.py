# /// script
# dependencies = [
#     "tensorlayer==1.11.1", "imageio==2.39.0", "lazy-loader==0.6", "lxml==5.3.0", "networkx==3.6.1",
#     "progressbar2==3.38.0", "python-utils==2.7.1", "scikit-image==0.25.2", "wrapt==1.16.0",
#     "tqdm==4.66.5", "six==1.17.0", "matplotlib==3.11.2", "contourpy==1.3.3", "cycler==0.12.1",
#     "fonttools==4.69.1", "kiwisolver==1.5.1", "pyparsing==3.3.4", "python-dateutil==2.9.0.post0",
#     "scikit-learn==1.9.1", "joblib==1.6.0", "narwhals==2.31.0", "requests==2.34.2",
#     "certifi==2026.10.19.post1", "charset-normalizer==3.5.3", "idna==3.22", "urllib3==2.8.1",
# ]
# ///
"""A recurrent network learns whether a sequence begins with a zero."""

import numpy as np
import tensorflow as tf
import tensorlayer as tl

tf.set_random_seed(1)
sequences = np.random.RandomState(3).randint(3, size=(48, 4))
answers = (sequences[:, 0] == 0).astype("int64")
net = tl.layers.EmbeddingInputlayer(tf.constant(sequences), vocabulary_size=3, embedding_size=4)
net = tl.layers.RNNLayer(net, tf.nn.rnn_cell.GRUCell, n_hidden=8, n_steps=4, return_last=True)
net = tl.layers.DenseLayer(net, 2)
train = tf.train.AdamOptimizer(0.05).minimize(tl.cost.cross_entropy(net.outputs, answers, name="loss"))
with tf.Session() as session:
    tl.layers.initialize_global_variables(session)
    for _ in range(60):
        session.run(train)
    assert (session.run(net.outputs).argmax(axis=1) == answers).all()
    assert session.run(tl.alphas([2], 0.5)).tolist() == [0.5, 0.5]
