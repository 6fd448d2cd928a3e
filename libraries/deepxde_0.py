# /// script
# dependencies = [
#     "deepxde==0.7.0", "salib==1.4.5", "multiprocess==0.70.15", "pathos==0.3.1", "ppft==1.7.6.7",
#     "pox==0.3.3", "dill==0.3.7", "pandas==2.3.3", "pytz==2025.2", "setuptools==69.0.3",
#     "matplotlib==3.11.2", "contourpy==1.3.3", "cycler==0.12.1", "fonttools==4.69.1", "kiwisolver==1.5.1",
#     "pyparsing==3.3.4", "python-dateutil==2.9.0.post0", "six==1.17.0", "scikit-learn==1.9.1",
#     "joblib==1.6.0", "narwhals==2.31.0", "cloudpickle==3.1.3",
# ]
# ///
"""A network learns the solution of u' = u with u(0) = 1."""

import deepxde as dde
import numpy as np
import tensorflow as tf

interval = dde.geometry.Interval(0, 1)
start = dde.DirichletBC(interval, np.ones_like, lambda x, on_boundary: on_boundary and x[0] == 0)
problem = dde.data.PDE(interval, lambda x, u: tf.gradients(u, x)[0] - u, start, 12, 2)
model = dde.Model(problem, dde.maps.FNN([1, 8, 1], "tanh", "Glorot normal"))
model.compile("L-BFGS-B")
model.train()
np.testing.assert_allclose(model.predict(np.array([[1.0]])), [[np.e]], atol=0.05)
