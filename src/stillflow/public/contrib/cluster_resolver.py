"""`tf.contrib.cluster_resolver`."""

from stillflow.frameworks.estimator.tpu import no_tpu as TPUClusterResolver
