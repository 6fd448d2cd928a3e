# /// script
# dependencies = ["tflearn==0.5.0", "six==1.17.0"]
# ///
"""A small residual network learns to tell bright pictures from dark ones."""

import numpy as np
import tflearn

random = np.random.RandomState(5)
is_bright = random.randint(2, size=48)
pictures = random.randn(48, 4, 4, 1) + 2 * is_bright.reshape(-1, 1, 1, 1)
tflearn.init_graph(seed=1)
net = tflearn.residual_block(tflearn.conv_2d(tflearn.input_data([None, 4, 4, 1]), 4, 3), 1, 4)
net = tflearn.fully_connected(tflearn.global_avg_pool(net), 2, activation="softmax")
model = tflearn.DNN(tflearn.regression(net, learning_rate=0.05), tensorboard_dir="logs")
model.fit(pictures, np.eye(2)[is_bright], n_epoch=15, batch_size=16)
assert model.evaluate(pictures, np.eye(2)[is_bright])[0] > 0.9
