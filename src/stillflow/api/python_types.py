"""`tf.compat`'s groups of Python and NumPy types, for `isinstance`."""

import numbers

import numpy as np

bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)
