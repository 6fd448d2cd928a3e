"""`tensorflow.python.ops.summary_op_util`."""

from stillflow.api.summary.nodes import clean_tag, collect, summary_scope
