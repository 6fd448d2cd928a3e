"""The defaults that Keras applies everywhere, which start as the user's `keras.json` has them."""

import json
import os
import pathlib
from typing import Any

import numpy as np

_SETTINGS: dict[str, Any] = {"floatx": "float32", "epsilon": 1e-7, "image_data_format": "channels_last"}


def home() -> pathlib.Path:
    return pathlib.Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser()


def backend() -> str:
    return "tensorflow"


def floatx() -> str:
    return _SETTINGS["floatx"]


def set_floatx(value: str) -> None:
    if value not in ("float16", "float32", "float64"):
        raise ValueError(f"Unknown floatx type: {value}. Use 'float16', 'float32' or 'float64'.")
    _SETTINGS["floatx"] = str(value)


def cast_to_floatx(x: Any) -> np.ndarray:
    return np.asarray(x, floatx())


def epsilon() -> float:
    return _SETTINGS["epsilon"]


def set_epsilon(value: float) -> None:
    _SETTINGS["epsilon"] = value


def image_data_format() -> str:
    return _SETTINGS["image_data_format"]


def normalize_data_format(value: str | None) -> str:
    """`value` in lower case, or the default for None."""
    data_format = image_data_format() if value is None else value.lower()
    if data_format not in ("channels_first", "channels_last"):
        raise ValueError(
            f'The `data_format` argument must be one of "channels_first", "channels_last". Received: {value}'
        )
    return data_format


def set_image_data_format(data_format: str) -> None:
    _SETTINGS["image_data_format"] = normalize_data_format(data_format)


def _read_user_settings() -> None:
    try:
        saved = json.loads((home() / "keras.json").read_bytes())
    except (OSError, ValueError):
        return
    set_floatx(saved.get("floatx", floatx()))
    set_epsilon(saved.get("epsilon", epsilon()))
    set_image_data_format(saved.get("image_data_format"))


_read_user_settings()
