"""`tf.experimental`."""

from stillflow.api.later import output_all_intermediates
