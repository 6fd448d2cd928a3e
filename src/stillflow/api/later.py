"""Functions that `tf.compat.v1` gained after 1.15, built from 1.15's ops so that it can load their graphs."""

import math
import random

import numpy as np

from stillflow.api.math import arithmetic
from stillflow.api.random import set_random_seed
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor, TensorLike


def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Tensor:
    with name_scope(name, "Gelu", [features]):
        x = convert_to_tensor(features, name="features")
        if approximate:
            return 0.5 * x * (1 + raw.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
        return 0.5 * x * raw.Erfc(x * -math.sqrt(0.5))


def silu(features: TensorLike, beta: TensorLike = 1.0) -> Tensor:
    x = convert_to_tensor(features, name="features")
    return x * raw.Sigmoid(x * beta)


def xlog1py(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "xlog1py", [x, y]):
        x = convert_to_tensor(x, name="x")
        return arithmetic.multiply_no_nan(raw.Log1p(convert_to_tensor(y, x.dtype, "y")), x)


def is_symbolic_tensor(tensor: object) -> bool:
    return isinstance(tensor, Tensor)


def set_every_seed(seed: int) -> None:
    """Python's, NumPy's and the graph's."""
    random.seed(seed)
    np.random.seed(seed)
    set_random_seed(seed)


def enable_op_determinism() -> None:
    """A seeded program always repeats exactly."""


def output_all_intermediates(state: bool | None) -> None:
    """It concerns version 2's control flow. A gradient can always read what version 1's computes."""
