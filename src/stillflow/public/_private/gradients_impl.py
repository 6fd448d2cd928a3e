"""`tensorflow.python.ops.gradients_impl`."""

from stillflow.api.extending.array_helpers import hessian_vector_product as _hessian_vector_product
