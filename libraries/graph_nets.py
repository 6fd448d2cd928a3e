# /// script
# dependencies = [
#     "graph-nets==1.0.5", "networkx==3.6.1", "future==1.0.0", "dm-sonnet==1.36", "contextlib2==21.6.0",
#     "semantic-version==2.10.0", "wrapt==1.16.0", "tensorflow-probability==0.8.0", "six==1.17.0",
#     "cloudpickle==1.6.0", "decorator==4.4.2", "gast==0.2.2",
# ]
# ///
"""A graph network learns the sum of each node's neighbours."""

import numpy as np
import sonnet as snt
import tensorflow as tf
from graph_nets import modules, utils_tf

tf.set_random_seed(0)
values = np.random.RandomState(0).randn(5, 1).astype("float32")
senders, receivers = [0, 1, 2, 3, 4, 0], [1, 2, 3, 4, 0, 2]
wanted = np.zeros_like(values)
np.add.at(wanted, receivers, values[senders])
graph = {"nodes": values, "edges": np.ones((6, 1), "float32"), "globals": np.float32([0])}
graphs = utils_tf.data_dicts_to_graphs_tuple([{**graph, "senders": senders, "receivers": receivers}])
network = modules.GraphNetwork(*[lambda: snt.nets.MLP([8, 1])] * 3)
loss = tf.losses.mean_squared_error(wanted, network(graphs).nodes)
step = tf.train.AdamOptimizer(0.03).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    losses = [session.run([loss, step])[0] for _ in range(60)]
assert losses[-1] < losses[0] / 10, losses
