"""`tf.contrib.sparsemax`."""

from stillflow.api.nn.sparsemax import sparsemax, sparsemax_loss
