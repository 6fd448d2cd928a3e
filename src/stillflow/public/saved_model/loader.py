"""`tf.saved_model.loader`."""

from stillflow.api.saved_model.loader import load, maybe_saved_model_directory
