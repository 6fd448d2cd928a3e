# /// script
# dependencies = [
#     "deepxde==1.15.0", "scikit-optimize==0.10.2", "matplotlib==3.11.2", "contourpy==1.3.3",
#     "cycler==0.12.1", "fonttools==4.69.1", "kiwisolver==1.5.1", "pyparsing==3.3.4",
#     "python-dateutil==2.9.0.post0", "six==1.17.0", "scikit-learn==1.9.1", "joblib==1.6.0",
#     "narwhals==2.31.0", "cloudpickle==3.1.3",
# ]
# ///
"""With the backend for TensorFlow 2's compat.v1, a network finds the rate of a decay from measurements."""

import os

import numpy as np

os.environ["DDE_BACKEND"] = "tensorflow.compat.v1"
import deepxde as dde

dde.config.set_random_seed(1)
rate = dde.Variable(1.0)
times = np.linspace(0, 1, 8)[:, None]
measured = dde.icbc.PointSetBC(times, np.exp(-2 * times))
problem = dde.data.PDE(
    dde.geometry.TimeDomain(0, 1),
    lambda t, u: dde.grad.jacobian(u, t) + rate * u,
    measured,
    12,
    anchors=times,
)
model = dde.Model(problem, dde.nn.FNN([1, 8, 1], "tanh", "Glorot normal"))
model.compile("adam", lr=0.02, external_trainable_variables=rate)
model.train(iterations=800)
np.testing.assert_allclose(model.sess.run(rate), 2, atol=0.15)
