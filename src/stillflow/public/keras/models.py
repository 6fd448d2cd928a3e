from stillflow.frameworks.keras.model import Model
from stillflow.frameworks.keras.saving.whole import (
    clone_model,
    load_model,
    model_from_config,
    model_from_json,
    model_from_yaml,
    save_model,
)
from stillflow.frameworks.keras.sequential import Sequential
