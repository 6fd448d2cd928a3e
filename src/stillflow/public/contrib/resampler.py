"""`tf.contrib.resampler`."""

from stillflow.api.image.resampling import resampler
