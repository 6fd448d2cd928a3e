"""Max and average pooling layers."""

from typing import Any

from stillflow.api.nn import layout
from stillflow.base.signatures import with_defaults
from stillflow.frameworks.layers.configured import int_tuple
from stillflow.frameworks.layers.scoped import ScopedLayer
from stillflow.frameworks.layers.windowed import WindowedLayer, conv_output_length
from stillflow.graph.emit import emit


class Pooling(WindowedLayer):
    _op_type: str

    def __init__(
        self,
        pool_size: Any = 2,
        strides: Any = None,
        padding: str = "valid",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        if strides is None and isinstance(self, ScopedLayer):
            raise ValueError("Argument `strides` must not be None in tf.layers: give the pool's size.")
        super().__init__(**kwargs)
        self._configure(pool_size=int_tuple(pool_size, self.rank, "pool_size"))
        self._configure_window(pool_size if strides is None else strides, padding, data_format)

    def _output_length(self, axis: int, length: Any) -> Any:
        return conv_output_length(length, self.pool_size[axis], self.padding, self.strides[axis])

    def call(self, inputs: Any) -> Any:
        def pool(x: Any, size: Any, strides: Any, data_format: str) -> Any:
            padding = self.padding.upper()
            return emit(
                self._op_type, x, ksize=size, strides=strides, padding=padding, data_format=data_format
            )

        size, strides = (self._arranged(1, values, 1) for values in (self.pool_size, self.strides))
        if self.rank > 1:
            return pool(inputs, size, strides, self._op_format)
        row = layout.OneRow(self._op_format)
        size, strides = row.per_axis(size, "pool_size"), row.per_axis(strides, "strides")
        return row.apply(lambda x: pool(x, size, strides, row.data_format), inputs)


@with_defaults(data_format="channels_last")
class MaxPooling1D(Pooling):
    rank, _op_type = 1, "MaxPool"


@with_defaults(pool_size=(2, 2))
class MaxPooling2D(Pooling):
    rank, _op_type = 2, "MaxPool"


@with_defaults(pool_size=(2, 2, 2))
class MaxPooling3D(Pooling):
    rank, _op_type = 3, "MaxPool3D"


@with_defaults(data_format="channels_last")
class AveragePooling1D(Pooling):
    rank, _op_type = 1, "AvgPool"


@with_defaults(pool_size=(2, 2))
class AveragePooling2D(Pooling):
    rank, _op_type = 2, "AvgPool"


@with_defaults(pool_size=(2, 2, 2))
class AveragePooling3D(Pooling):
    rank, _op_type = 3, "AvgPool3D"
