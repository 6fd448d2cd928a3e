from stillflow.api.keras.losses import (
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
from stillflow.api.keras.losses import cosine_proximity as cosine
from stillflow.api.keras.losses import kullback_leibler_divergence as KLD
from stillflow.api.keras.losses import kullback_leibler_divergence as kld
from stillflow.api.keras.losses import mean_absolute_error as MAE
from stillflow.api.keras.losses import mean_absolute_error as mae
from stillflow.api.keras.losses import mean_absolute_percentage_error as MAPE
from stillflow.api.keras.losses import mean_absolute_percentage_error as mape
from stillflow.api.keras.losses import mean_squared_error as MSE
from stillflow.api.keras.losses import mean_squared_error as mse
from stillflow.api.keras.losses import mean_squared_logarithmic_error as MSLE
from stillflow.api.keras.losses import mean_squared_logarithmic_error as msle
