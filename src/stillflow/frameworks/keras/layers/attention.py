"""Attention of queries over values, called on `[query, value]` or `[query, value, key]`."""

from typing import Any

from stillflow.api.array.creation import ones_like
from stillflow.api.array.diagonals import matrix_band_part
from stillflow.api.math.casts import cast
from stillflow.api.math.products import matmul
from stillflow.api.math.reductions import reduce_sum
from stillflow.api.nn.activations import softmax
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.layers.configured import ConfiguredLayer
from stillflow.graph.emit import raw

_BLOCKING_PENALTY = 1e9


class BaseDenseAttention(ConfiguredLayer):
    def __init__(self, causal: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._configure(causal=causal)
        self.supports_masking = True

    def _calculate_scores(self, query: Any, key: Any) -> Any:
        raise NotImplementedError

    def call(self, inputs: Any, mask: Any = None) -> Any:
        if not isinstance(inputs, list) or len(inputs) not in (2, 3):
            raise ValueError(f"{self.name} must be called on a list: [query, value] or [query, value, key].")
        if mask and (not isinstance(mask, list) or not 2 <= len(mask) <= len(inputs)):
            raise ValueError(f"The mask of {self.name} must be a list: [query_mask, value_mask].")
        query_mask, value_mask = (mask or [None, None])[:2]
        scores = self._calculate_scores(inputs[0], inputs[-1])
        allowed = matrix_band_part(ones_like(scores), -1, 0) if self.causal else None
        if value_mask is not None:
            present = cast(value_mask, scores.dtype)[..., None, :]
            allowed = present if allowed is None else allowed * present
        if allowed is not None:
            scores -= _BLOCKING_PENALTY * (1 - allowed)
        result = matmul(softmax(scores), inputs[1])
        return result if query_mask is None else result * cast(query_mask, result.dtype)[..., None]

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return mask[0] if mask else None


class Attention(BaseDenseAttention):
    def __init__(self, use_scale: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._configure(use_scale=use_scale)

    def build(self, input_shape: Any) -> None:
        self.scale = self.add_weight("scale", (), initializer="ones") if self.use_scale else None
        self.built = True

    def _calculate_scores(self, query: Any, key: Any) -> Any:
        scores = matmul(query, key, transpose_b=True)
        return scores * self.scale if self.use_scale else scores


class AdditiveAttention(BaseDenseAttention):
    def __init__(self, use_scale: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._configure(use_scale=use_scale)

    def build(self, input_shape: Any) -> None:
        self.scale = self.add_weight("scale", TensorShape(input_shape[1])[-1:]) if self.use_scale else None
        self.built = True

    def _calculate_scores(self, query: Any, key: Any) -> Any:
        pairs = raw.Tanh(query[..., None, :] + key[..., None, :, :])
        return reduce_sum(pairs * self.scale if self.use_scale else pairs, -1)
