# /// script
# dependencies = [
#     "gpflow==1.5.1", "multipledispatch==0.6.0", "decorator==4.4.2", "pytest==9.2.0", "pluggy==1.7.0",
#     "iniconfig==2.3.1", "six==1.17.0", "pandas==2.3.3", "pytz==2025.2", "python-dateutil==2.9.0.post0",
# ]
# ///
"""An exact process and a variational one both fit a sine."""

import gpflow
import numpy as np

x = np.linspace(0, 6, 20)[:, None]
between = x[:-1] + 0.15
y = np.sin(x) + 0.02 * np.random.RandomState(7).randn(20, 1)
exact = gpflow.models.GPR(x, y, gpflow.kernels.Matern52(1))
gpflow.train.ScipyOptimizer().minimize(exact, maxiter=30)
np.testing.assert_allclose(exact.predict_f(between)[0], np.sin(between), atol=0.1)

sparse = gpflow.models.SVGP(x, y, gpflow.kernels.RBF(1), gpflow.likelihoods.Gaussian(0.01), x[::2].copy())
gpflow.train.NatGradOptimizer(1.0).minimize(sparse, [(sparse.q_mu, sparse.q_sqrt)], maxiter=1)
np.testing.assert_allclose(sparse.predict_f(between)[0], np.sin(between), atol=0.1)
