"""`tf.lookup.experimental`."""

from stillflow.api.lookup.tables import DenseHashTable
