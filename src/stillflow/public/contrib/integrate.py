"""`tf.contrib.integrate`."""

from stillflow.api.integration import odeint, odeint_fixed
