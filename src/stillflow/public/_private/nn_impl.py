"""`tensorflow.python.ops.nn_impl`."""

from stillflow.api.extending.array_helpers import sum_rows as _sum_rows
