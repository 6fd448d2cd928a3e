# /// script
# dependencies = [
#     "foolbox==2.3.0", "GitPython==3.1.43", "gitdb==4.0.11", "smmap==5.0.1", "requests==2.34.2",
#     "certifi==2026.10.19.post1", "charset-normalizer==3.5.3", "idna==3.22", "urllib3==2.8.1",
# ]
# ///
"""Two attacks find inputs that a session's classifier gets wrong."""

import foolbox
import numpy as np
import tensorflow as tf

points, labels = np.float32([[0.7, 0.3], [0.4, 0.6]]), np.array([0, 1])
inputs = tf.placeholder(tf.float32, [None, 2])
with tf.Session():
    model = foolbox.models.TensorFlowModel(inputs, 5 * inputs, bounds=(0, 1))
    for attack in (foolbox.attacks.FGSM, foolbox.attacks.DeepFoolAttack):
        assert model.forward(attack(model)(points, labels)).argmax(axis=1).tolist() == [1, 0]
