"""Files name our modules: a Lambda layer's function in HDF5, a class in a pickled vocabulary."""

_ROOMS = "datasets distributions estimator feature_columns keras layers recurrent slim"
_LAYER_PARTS = "activations constraints initializers phase regularizers serialization settings weighting"
# Where the modules of format version 1 are. The first row that fits applies.
_MOVED = {
    "api.keras.session": "api.implicit_session",
    "api.keras.metrics.base": "frameworks.layers.metrics",
    **{f"api.keras.{part}": f"frameworks.layers.{part}" for part in _LAYER_PARTS.split()},
    **{f"api.{room}": f"frameworks.{room}" for room in _ROOMS.split()},
}


def current_module(stored: str) -> str:
    for old, new in _MOVED.items():
        if f"{stored}.".startswith(f"stillflow.{old}."):
            return stored.replace(old, new, 1)
    return stored
