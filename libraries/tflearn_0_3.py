# /// script
# dependencies = ["tflearn==0.3.2", "six==1.17.0"]
# ///
"""An LSTM learns which of two symbols is the commoner, and comes back from its checkpoint."""

import numpy as np
import tflearn

symbols = np.random.RandomState(5).randint(2, size=(64, 5))
majority = np.eye(2)[(symbols.sum(axis=1) > 2).astype(int)]
tflearn.init_graph(seed=1)
net = tflearn.lstm(tflearn.embedding(tflearn.input_data([None, 5]), 2, 4), 8)
net = tflearn.regression(tflearn.fully_connected(net, 2, activation="softmax"), learning_rate=0.05)
model = tflearn.DNN(net, tensorboard_dir="logs")
model.fit(symbols, majority, n_epoch=15, batch_size=16)
model.save("./model")
model.load("./model")
assert model.evaluate(symbols, majority)[0] > 0.9
