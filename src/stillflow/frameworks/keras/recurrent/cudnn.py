"""Cells that keep their weights as Keras's cuDNN layers do, and run on any device.

They have two biases for each gate. cuDNN reads the memory of each gate's [inputs, units] block of a kernel
as a [units, inputs] matrix.
"""

from typing import Any

import numpy as np

from stillflow.api.array.ordering import transpose
from stillflow.api.array.shape import reshape
from stillflow.frameworks.keras.recurrent.cells import GRUCell, LSTMCell


def _as_read(kernel: Any, gates: int, reshape: Any = reshape, transpose: Any = transpose) -> Any:
    """The plain kernel that a cuDNN kernel stands for."""
    rows, width = map(int, kernel.shape)
    blocks = transpose(reshape(kernel, [rows, gates, -1]), [1, 0, 2])
    return reshape(transpose(reshape(blocks, [gates, -1, rows]), [2, 0, 1]), [rows, width])


def _as_stored(kernel: np.ndarray, gates: int) -> np.ndarray:
    return np.hstack([block.T.reshape(block.shape) for block in np.hsplit(kernel, gates)])


class CuDNNLSTMCell(LSTMCell):
    def __init__(self, **settings: Any) -> None:
        super().__init__(recurrent_activation="sigmoid", **settings)

    def _make_bias(self, blocks: int = 8) -> Any:
        return super()._make_bias(blocks)

    def _plain_weights(self) -> list[Any]:
        biases = reshape(self.bias, [2, -1])
        return [_as_read(self.kernel, 4), _as_read(self.recurrent_kernel, 4), biases[0] + biases[1]]


class CuDNNGRUCell(GRUCell):
    def __init__(self, **settings: Any) -> None:
        super().__init__(recurrent_activation="sigmoid", reset_after=True, **settings)

    def _make_bias(self) -> Any:
        return self._weight("bias", [6 * self.units])

    def _plain_weights(self) -> list[Any]:
        return [_as_read(self.kernel, 3), _as_read(self.recurrent_kernel, 3), reshape(self.bias, [2, -1])]


def adapted_weights(cell: Any, values: list[Any]) -> list[Any]:
    """Converts between the layouts of a cuDNN cell and a plain one. Only the bias tells which was saved."""
    is_lstm = isinstance(cell, LSTMCell)
    if len(values) != 3 or not hasattr(cell, "units") or not (is_lstm or getattr(cell, "reset_after", False)):
        return values
    (*kernels, bias), width = values, cell._gates * cell.units
    if isinstance(cell, (CuDNNLSTMCell, CuDNNGRUCell)):
        if bias.shape == ((width,) if is_lstm else (2, width)):
            bias = np.tile(bias / 2, 2) if is_lstm else bias.ravel()
            return [*(_as_stored(kernel, cell._gates) for kernel in kernels), bias]
    elif bias.shape == (2 * width,) and kernels[0].shape[1] == width:
        bias = bias.reshape(2, width)
        kernels = [_as_read(kernel, cell._gates, np.reshape, np.transpose) for kernel in kernels]
        return [*kernels, bias.sum(axis=0) if is_lstm else bias]
    return values
