"""`tf.saved_model.main_op`."""

from stillflow.api.saved_model.builder import main_op, main_op_with_restore
