"""`tensorflow.python.ops.distributions.transformed_distribution`."""

from stillflow.frameworks.distributions.util import concat_vectors as _concat_vectors
