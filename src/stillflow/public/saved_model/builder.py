"""`tf.saved_model.builder`."""

from stillflow.api.saved_model.builder import SavedModelBuilder
