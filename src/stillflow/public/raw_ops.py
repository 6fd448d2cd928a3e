"""`tf.raw_ops`: one function for each op type, which takes its inputs and attributes by keyword."""

from stillflow.graph.emit import raw

__getattr__ = raw.__getattr__
