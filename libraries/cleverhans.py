# /// script
# dependencies = ["cleverhans==3.0.1", "cloudpickle==3.1.3", "joblib==1.6.0", "six==1.17.0"]
# ///
"""An iterated attack flips a linear classifier's answers, within its budget."""

import numpy as np
import tensorflow as tf
from cleverhans.attacks import MadryEtAl
from cleverhans.model import CallableModelWrapper

points = np.float32([[0.6, 0.4], [0.45, 0.55]])
model = CallableModelWrapper(lambda x: 10 * x, "logits")
with tf.Session() as session:
    attack = MadryEtAl(model, sess=session)
    moved = attack.generate_np(points, eps=0.15, eps_iter=0.05, nb_iter=8, clip_min=0.0, clip_max=1.0)
assert moved.argmax(axis=1).tolist() == [1, 0] and np.abs(moved - points).max() < 0.1501, moved
