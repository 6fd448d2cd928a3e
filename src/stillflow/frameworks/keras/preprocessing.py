"""The parts of the Keras-Preprocessing package that need Keras's settings or its `Sequence`."""

from typing import Any

from keras_preprocessing import image, sequence

from stillflow.frameworks.keras.sequences import Sequence
from stillflow.frameworks.layers.settings import floatx, normalize_data_format


class TimeseriesGenerator(sequence.TimeseriesGenerator, Sequence):
    pass


class ImageDataGenerator(image.ImageDataGenerator):
    def __init__(self, *args: Any, data_format: str | None = None, dtype: Any = None, **kwargs: Any) -> None:
        super().__init__(
            *args, data_format=normalize_data_format(data_format), dtype=dtype or floatx(), **kwargs
        )


def img_to_array(img: Any, data_format: str | None = None, dtype: Any = None) -> Any:
    return image.img_to_array(img, normalize_data_format(data_format), dtype or floatx())


def array_to_img(x: Any, data_format: str | None = None, scale: bool = True, dtype: Any = None) -> Any:
    return image.array_to_img(x, normalize_data_format(data_format), scale, dtype or floatx())


def save_img(
    path: Any,
    x: Any,
    data_format: str | None = None,
    file_format: str | None = None,
    scale: bool = True,
    **kwargs: Any,
) -> None:
    image.save_img(path, x, normalize_data_format(data_format), file_format, scale, **kwargs)
