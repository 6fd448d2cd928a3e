"""`tf.profiler` and `tf.contrib.tfprof`."""
