"""`tf.contrib.timeseries`: its readers and its autoregressive model."""
