"""`tensorflow.python.ops.math_grad`."""

from stillflow.api.extending.array_helpers import safe_shape_div as _safe_shape_div
