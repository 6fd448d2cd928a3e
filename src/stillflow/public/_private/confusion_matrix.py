"""`tensorflow.python.ops.confusion_matrix`."""

from stillflow.api.math.counting import confusion_matrix
