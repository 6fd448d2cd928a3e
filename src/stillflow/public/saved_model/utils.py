"""`tf.saved_model.utils`."""

from stillflow.api.saved_model.signatures import build_tensor_info, get_tensor_from_tensor_info
