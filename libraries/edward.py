# /// script
# dependencies = ["edward==1.3.5", "six==1.17.0"]
# ///
"""Variational inference and Hamiltonian sampling both find the mean of some measurements."""

import edward as ed
import numpy as np
import tensorflow as tf
from edward.models import Empirical, Normal

ed.set_seed(1)
measured = (2 + np.random.RandomState(11).randn(40)).astype("float32")
center = Normal(0.0, 5.0)
model = Normal(tf.ones(40) * center, 1.0)
fitted = Normal(tf.Variable(0.0), tf.nn.softplus(tf.Variable(0.0)))
ed.KLqp({center: fitted}, {model: measured}).run(n_iter=300, n_print=0)
assert abs(fitted.mean().eval() - measured.mean()) < 0.2

draws = Empirical(tf.Variable(tf.zeros(200)))
ed.HMC({center: draws}, {model: measured}).run(step_size=0.1, n_print=0)
assert abs(draws.params.eval()[50:].mean() - measured.mean()) < 0.2
