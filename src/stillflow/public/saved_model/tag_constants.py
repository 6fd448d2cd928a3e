"""`tf.saved_model.tag_constants`."""

from stillflow.api.saved_model.constants import EVAL, GPU, SERVING, TPU, TRAINING
