"""`tensorflow.python.ops.summary_ops_v2`."""

from stillflow.api.summary.recording import initialize
