"""`tf.contrib.tpu`."""

from stillflow.public.estimator.tpu import *
from stillflow.public.tpu import *
