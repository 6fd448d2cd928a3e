"""Generalized divisive normalization, which learned image codecs use as an activation."""

from typing import Any

import numpy as np

from stillflow.api.custom_gradient import custom_gradient
from stillflow.api.math.casts import cast
from stillflow.api.math.tensordot import tensordot
from stillflow.api.variables.initializers import Constant
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.layers.scoped import ScopedLayer
from stillflow.frameworks.layers.scoped_layers import as_function
from stillflow.frameworks.layers.settings import normalize_data_format
from stillflow.frameworks.slim.arguments import channel_dimension
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def _at_least(variable: Any, bound: float) -> Tensor:
    """A maximum whose gradient may still lift a value that is below the bound."""

    @custom_gradient
    def bounded(x: Tensor) -> Any:
        return raw.Maximum(x, bound), lambda grad: grad * cast((x >= bound) | (grad < 0), grad.dtype)

    return bounded(convert_to_tensor(variable))


class GDN(ScopedLayer):
    """Divides, or if `inverse` multiplies, channel i by `sqrt(beta[i] + sum_j(gamma[j, i] * x[j] ** 2))`."""

    def __init__(
        self,
        inverse: bool = False,
        beta_min: float = 1e-6,
        gamma_init: float = 0.1,
        reparam_offset: float = 2**-18,
        data_format: str = "channels_last",
        activity_regularizer: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, activity_regularizer=activity_regularizer, **kwargs)
        self.inverse, self.data_format = inverse, normalize_data_format(data_format)
        self._beta_min, self._gamma_init, self._pedestal = beta_min, gamma_init, reparam_offset**2

    def _parameter(self, name: str, initial: np.ndarray, least: float) -> Tensor:
        """Stored as a square root, which makes small values learn slowly."""
        root = self.add_weight(
            f"reparam_{name}", initial.shape, initializer=Constant(np.sqrt(initial + self._pedestal))
        )
        return raw.Square(_at_least(root, (least + self._pedestal) ** 0.5)) - self._pedestal

    def build(self, input_shape: Any) -> None:
        channels = channel_dimension(TensorShape(input_shape), self.data_format, min_rank=2)
        self.beta = self._parameter("beta", np.ones(channels), self._beta_min)
        self.gamma = self._parameter("gamma", self._gamma_init * np.eye(channels), 0.0)
        self.built = True

    def call(self, inputs: Any) -> Any:
        rank = len(inputs.shape)
        axis = 1 if self.data_format == "channels_first" else rank - 1
        norms = raw.Sqrt(tensordot(raw.Square(inputs), self.gamma, [[axis], [0]]) + self.beta)
        if axis != rank - 1:
            norms = raw.Transpose(norms, [0, rank - 1, *range(1, rank - 1)])
        return inputs * norms if self.inverse else inputs / norms

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


gdn = as_function("gdn", GDN)
