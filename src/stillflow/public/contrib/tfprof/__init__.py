"""`tf.contrib.tfprof`."""

from stillflow.frameworks.profiler.context import ProfileContext
from stillflow.public.contrib.tfprof import model_analyzer, tfprof_logger
