# /// script
# dependencies = [
#     "shap==0.46.0", "slicer==0.0.8", "numba==0.68.1", "cloudpickle==3.1.3", "tqdm==4.66.5", "six==1.17.0",
#     "pandas==2.3.3", "pytz==2025.2", "python-dateutil==2.9.0.post0", "scikit-learn==1.9.1",
#     "joblib==1.6.0", "narwhals==2.31.0", "matplotlib==3.11.2", "contourpy==1.3.3", "cycler==0.12.1",
#     "fonttools==4.69.1", "kiwisolver==1.5.1", "pyparsing==3.3.4",
# ]
# ///
"""DeepExplainer's shares add up to the output, for a session's tensors with a convolution and a pool."""

import numpy as np
import shap
import tensorflow as tf

random = np.random.RandomState(4)
usual, asked = random.randn(8, 4, 4, 1).astype("float32"), random.randn(2, 4, 4, 1).astype("float32")
images = tf.placeholder(tf.float32, [None, 4, 4, 1])
features = tf.layers.max_pooling2d(tf.layers.conv2d(images, 3, 3, activation=tf.nn.relu), 2, 2)
score = tf.layers.dense(tf.layers.flatten(features), 1, tf.tanh)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    shares = shap.DeepExplainer((images, score), usual, session).shap_values(asked)
    gap = session.run(score, {images: asked}) - session.run(score, {images: usual}).mean()
np.testing.assert_allclose(np.reshape(shares, (2, -1)).sum(axis=1), gap.ravel(), atol=1e-4)
