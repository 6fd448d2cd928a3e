from stillflow.frameworks.keras.losses import (
    binary_crossentropy,
    categorical_crossentropy,
    cosine_proximity,
    hinge,
    kullback_leibler_divergence,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_squared_error,
    mean_squared_logarithmic_error,
    poisson,
    sparse_categorical_crossentropy,
    squared_hinge,
)
from stillflow.frameworks.keras.losses import cosine_proximity as cosine
from stillflow.frameworks.keras.losses import kullback_leibler_divergence as KLD
from stillflow.frameworks.keras.losses import kullback_leibler_divergence as kld
from stillflow.frameworks.keras.losses import mean_absolute_error as MAE
from stillflow.frameworks.keras.losses import mean_absolute_error as mae
from stillflow.frameworks.keras.losses import mean_absolute_percentage_error as MAPE
from stillflow.frameworks.keras.losses import mean_absolute_percentage_error as mape
from stillflow.frameworks.keras.losses import mean_squared_error as MSE
from stillflow.frameworks.keras.losses import mean_squared_error as mse
from stillflow.frameworks.keras.losses import mean_squared_logarithmic_error as MSLE
from stillflow.frameworks.keras.losses import mean_squared_logarithmic_error as msle
