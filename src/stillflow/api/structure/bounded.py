"""The spec of a tensor whose values have limits, such as an agent's actions."""

from typing import Any, Self

import numpy as np

from stillflow.api.structure.specs import TensorSpec
from stillflow.base.dtypes import as_dtype


class BoundedTensorSpec(TensorSpec):
    def __init__(self, shape: Any, dtype: Any, minimum: Any, maximum: Any, name: str | None = None) -> None:
        super().__init__(shape, dtype, name)
        self.minimum, self.maximum = self._limit("minimum", minimum), self._limit("maximum", maximum)

    def _limit(self, which: str, value: Any) -> np.ndarray:
        if value is None:
            raise ValueError(f"{which} must be provided.")
        limit = np.array(value, self.dtype.numpy)
        sizes = zip(limit.shape[::-1], (self.shape.plain or ())[::-1])
        if any(own != other and 1 not in (own, other) and other is not None for own, other in sizes):
            raise ValueError(f"{which} of shape {limit.shape} is not compatible with shape {self.shape}.")
        limit.flags.writeable = False
        return limit

    @classmethod
    def from_spec(cls, spec: TensorSpec) -> Self:  # type: ignore[override]
        """A spec without limits gets those of its type."""
        dtype = as_dtype(spec.dtype)
        minimum, maximum = getattr(spec, "minimum", dtype.min), getattr(spec, "maximum", dtype.max)
        return cls(spec.shape, dtype, minimum, maximum, spec.name)

    def __eq__(self, other: Any) -> bool:
        return (
            super().__eq__(other)
            and np.allclose(self.minimum, other.minimum)
            and np.allclose(self.maximum, other.maximum)
        )

    __hash__ = TensorSpec.__hash__

    def __repr__(self) -> str:
        return (
            f"BoundedTensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r}, "
            f"minimum={self.minimum!r}, maximum={self.maximum!r})"
        )
