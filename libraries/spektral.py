# /// script
# dependencies = ["spektral==0.1.0", "keras==2.2.4", "lxml==5.3.0"]
# ///
"""Graph convolution and attention tell two communities apart, from a sparse adjacency matrix."""

import keras
import numpy as np
import scipy.sparse
from spektral.layers import GraphAttention, GraphConv
from spektral.utils import localpooling_filter

random = np.random.RandomState(11)
groups = np.arange(20) % 2
links = (groups[:, None] == groups) & (random.rand(20, 20) < 0.5)
adjacency = localpooling_filter(scipy.sparse.csr_matrix(links | links.T, dtype="float32"))
features = random.randn(20, 3) + groups[:, None]

for layer, is_sparse in [(GraphConv, True), (GraphAttention, False)]:
    nodes, edges = keras.Input((3,)), keras.Input((20,), sparse=is_sparse)
    model = keras.Model([nodes, edges], layer(2, activation="softmax")([nodes, edges]))
    model.compile(keras.optimizers.Adam(0.1), "sparse_categorical_crossentropy")
    inputs = [features, adjacency if is_sparse else np.sign(adjacency.toarray())]
    model.fit(inputs, groups, batch_size=20, epochs=40, shuffle=False, verbose=0)
    assert (model.predict(inputs, batch_size=20).argmax(axis=1) == groups).mean() > 0.85
