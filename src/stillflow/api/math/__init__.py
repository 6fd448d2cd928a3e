"""`tf.math`. Importing this package gives tensors and variables their arithmetic operators."""

import stillflow.api.math.operators  # noqa: F401
