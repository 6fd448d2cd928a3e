"""`tf.contrib.cluster_resolver`."""

from stillflow.api.estimator.tpu import no_tpu as TPUClusterResolver
