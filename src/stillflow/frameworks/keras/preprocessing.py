"""The parts of the Keras-Preprocessing package that need Keras's settings or its `Sequence`."""

import inspect
from typing import Any

from keras_preprocessing import image, sequence

from stillflow.base.signatures import set_constructor
from stillflow.frameworks.keras.sequences import Sequence
from stillflow.frameworks.layers.settings import floatx, normalize_data_format


class TimeseriesGenerator(sequence.TimeseriesGenerator, Sequence):
    pass


def _with_keras_settings(cls: Any) -> Any:
    """`data_format` and `dtype` are Keras's unless they are given."""
    inherited = inspect.signature(cls.__base__.__init__).parameters
    # Later releases of the package put `interpolation_order` before `dtype`.
    late = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, each in inherited.items()
        if name == "interpolation_order"
    ]
    listed = [
        each.replace(default=None) if name in ("data_format", "dtype") else each
        for name, each in inherited.items()
        if name != "interpolation_order"
    ]

    def construct(self: Any, data_format: str | None, dtype: Any, **arguments: Any) -> None:
        super(cls, self).__init__(
            data_format=normalize_data_format(data_format), dtype=dtype or floatx(), **arguments
        )

    set_constructor(cls, [*listed, *late], construct)
    return cls


@_with_keras_settings
class ImageDataGenerator(image.ImageDataGenerator): ...


class Iterator(image.Iterator, Sequence): ...


@_with_keras_settings
class DirectoryIterator(image.DirectoryIterator, Iterator): ...


@_with_keras_settings
class NumpyArrayIterator(image.NumpyArrayIterator, Iterator): ...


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
