"""`tf.contrib.timeseries`."""

from stillflow.frameworks.estimator.timeseries.autoregression import ARModel, ARRegressor
from stillflow.frameworks.estimator.timeseries.inputs import (
    CSVReader,
    FilteringResults,
    NumpyReader,
    RandomWindowInputFn,
    TrainEvalFeatures,
    WholeDatasetInputFn,
    predict_continuation_input_fn,
)
