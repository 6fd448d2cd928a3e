"""The exponential, logarithm and square root of a matrix."""

import math
from typing import Any

from stillflow.api.array.diagonals import matrix_diag, matrix_diag_part
from stillflow.api.control_flow.loops import while_loop
from stillflow.api.math.elementwise import abs_
from stillflow.api.math.products import matmul
from stillflow.base import dtypes
from stillflow.base.named import named
from stillflow.graph.basics import cast
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

# For a matrix of norm at most 1, later terms of the series are below double precision.
_TERMS = 18


@named("matrix_exponential")
def expm(input: Any, name: str | None = None) -> Tensor:
    """Sums the series for the matrix halved until it is small, and squares the sum as often.

    TensorFlow 1.15 refuses to load its own MatrixExponential op, so this is built from others.
    """
    with name_scope(name, "matrix_exponential", [input]):
        given = convert_to_tensor(input, name="input")
        x = cast(given, dtypes.complex128 if given.dtype.is_complex else dtypes.float64)
        norms = raw.Max(raw.Sum(abs_(raw.StopGradient(x)), -1, keep_dims=True), -2, keep_dims=True)
        halvings = raw.Ceil(raw.Log(raw.SelectV2(raw.IsFinite(norms) & (norms > 1), norms, 1)) / math.log(2))
        x /= cast(2**halvings, x.dtype)
        total = identity = matrix_diag(raw.OnesLike(matrix_diag_part(x)))
        for term in range(_TERMS, 0, -1):
            total = identity + matmul(x, total) / term

        def square(step: Tensor, power: Tensor) -> tuple[Tensor, Tensor]:
            squared = raw.SelectV2(step < halvings, matmul(power, power), power)
            squared.set_shape(power.static_shape)
            return step + 1, squared

        steps = raw.Max(raw.Reshape(halvings, [-1]), 0)
        return cast(
            while_loop(lambda step, _: step < steps, square, [raw.ZerosLike(steps), total])[1],
            given.dtype.base_dtype,
        )


@named("matrix_logarithm")
def logm(input: Any, name: str | None = None) -> Tensor:
    return raw.MatrixLogarithm(input, name=name)


@named("matrix_square_root")
def sqrtm(input: Any, name: str | None = None) -> Tensor:
    return raw.MatrixSquareRoot(input, name=name)
