"""`tf.contrib.signal`."""

from stillflow.public.signal import *
