"""`tf.contrib.factorization`."""

from stillflow.api.clustering import (
    COSINE_DISTANCE,
    KMEANS_PLUS_PLUS_INIT,
    RANDOM_INIT,
    SQUARED_EUCLIDEAN_DISTANCE,
    KMeans,
)
from stillflow.frameworks.estimator.k_means import KMeansClustering
