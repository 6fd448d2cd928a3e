"""The modules of `tensorflow.python.keras.saving`."""

from stillflow.frameworks.keras.saving.hdf5 import (
    load_optimizer_weights_from_hdf5_group,
    load_weights_from_hdf5_group,
    load_weights_from_hdf5_group_by_name,
    save_optimizer_weights_to_hdf5_group,
    save_weights_to_hdf5_group,
)
from stillflow.frameworks.keras.saving.whole import load_model as load_model_from_hdf5
from stillflow.frameworks.keras.saving.whole import save_model as save_model_to_hdf5
