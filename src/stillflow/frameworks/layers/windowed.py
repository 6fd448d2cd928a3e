"""What convolution and pooling layers share: a layout, and the sizes that a sliding window gives."""

from collections.abc import Iterable
from typing import Any

from stillflow.api.nn import layout
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.layers.configured import ConfiguredLayer, int_tuple
from stillflow.frameworks.layers.input_spec import InputSpec
from stillflow.frameworks.layers.settings import normalize_data_format


def normalize_padding(value: str) -> str:
    padding = str(value).lower()
    if padding not in ("valid", "same", "causal"):
        raise ValueError(
            f'The `padding` argument must be one of "valid", "same" (or "causal", only for `Conv1D`). '
            f"Received: {value}"
        )
    return padding


def conv_output_length(
    input_length: int | None, filter_size: int, padding: str, stride: int, dilation: int = 1
) -> int | None:
    if input_length is None:
        return None
    overhang = (filter_size - 1) * dilation
    positions = input_length + {"valid": -overhang, "full": overhang}.get(padding, 0)
    return -(-positions // stride)


def deconv_output_length(
    input_length: Any,
    filter_size: int,
    padding: str,
    output_padding: int | None = None,
    stride: int = 0,
    dilation: int = 1,
) -> Any:
    if input_length is None:
        return None
    span = (filter_size - 1) * dilation + 1
    if output_padding is None:
        added = {"same": 0, "valid": max(span - stride, 0), "full": 2 - stride - span}[padding]
        return input_length * stride + added
    margin = {"same": span // 2, "valid": 0, "full": span - 1}[padding]
    return (input_length - 1) * stride + (span - 2 * margin) + output_padding


def plain_deconv_output_length(input_length: Any, filter_size: int, padding: str, stride: int) -> Any:
    return deconv_output_length(input_length, filter_size, padding, stride=stride)


class WindowedLayer(ConfiguredLayer):
    rank: int

    def _configure_window(self, strides: Any, padding: str, data_format: str | None) -> None:
        # One-dimensional layers are for sequences, which the default for images does not govern.
        default = "channels_last" if self.rank == 1 else None
        self._configure(
            strides=int_tuple(strides, self.rank, "strides"),
            padding=normalize_padding(padding),
            data_format=normalize_data_format(data_format or default),
        )
        self.input_spec = InputSpec(ndim=self.rank + 2)

    @property
    def _channel_axis(self) -> int:
        return 1 if self.data_format == "channels_first" else -1

    @property
    def _op_format(self) -> str:
        return layout.format_for(self.rank, "NC" if self.data_format == "channels_first" else None)

    def _spatial(self, sizes: Any) -> list[Any]:
        return [sizes[axis] for axis in layout.spatial_axes(self.rank, self._op_format)]

    def _arranged(self, batch: Any, spatial: Iterable[Any], channels: Any) -> list[Any]:
        return [batch, channels, *spatial] if self._channel_axis == 1 else [batch, *spatial, channels]

    def _output_length(self, axis: int, length: Any) -> Any:
        raise NotImplementedError

    def _output_channels(self, channels: int | None) -> int | None:
        return channels

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        sizes = TensorShape(input_shape).as_list()
        lengths = [self._output_length(*pair) for pair in enumerate(self._spatial(sizes))]
        return TensorShape(
            self._arranged(sizes[0], lengths, self._output_channels(sizes[self._channel_axis]))
        )
