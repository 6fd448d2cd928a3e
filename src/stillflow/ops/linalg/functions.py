"""The exponential, logarithm and square root of a matrix."""

import warnings
from typing import Any

import numpy as np

from stillflow.base import denormals
from stillflow.graph.emit import emit, raw
from stillflow.graph.kernel import Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.tensor import Tensor
from stillflow.ops.linalg.gradient_parts import adjoint
from stillflow.ops.linalg.lapack import each_matrix
from stillflow.ops.linalg.matrix_shapes import square_shape
from stillflow.ops.nn.numerics import widened

_IN_SCIPY = {"MatrixExponential": "expm", "MatrixLogarithm": "logm", "MatrixSquareRoot": "sqrtm"}


@kernel(*_IN_SCIPY, shape=square_shape, host=True)
def _function(k: Kernel, x: np.ndarray) -> np.ndarray:
    def apply(matrix: np.ndarray) -> Any:
        if not np.isfinite(matrix).all():
            return np.nan
        with warnings.catch_warnings(action="ignore"):
            precise = matrix.astype(np.result_type(matrix, np.float64))
            result = getattr(denormals.scipy("linalg"), _IN_SCIPY[k.op.type])(precise)
        if matrix.dtype.kind == "c":
            return result
        return result.real if np.allclose(result.imag, 0, atol=1e-6) else np.nan

    return each_matrix(apply, widened(x), like=x.shape)


@gradient(*_IN_SCIPY)
def _function_gradient(op: Operation, grad: Any) -> Tensor:
    """The upper right block of f([[A, E], [0, A]]) is the derivative of f at A in the direction E."""
    flipped = adjoint(op.inputs[0])
    rows = [raw.ConcatV2([flipped, grad], -1), raw.ConcatV2([raw.ZerosLike(flipped), flipped], -1)]
    upper, _ = raw.Split(-2, emit(op.type, raw.ConcatV2(rows, -2)), num_split=2)
    return raw.Split(-1, upper, num_split=2)[1]
