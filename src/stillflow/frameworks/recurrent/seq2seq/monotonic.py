"""Attention that only moves forwards through its memory (Raffel et al., 2017)."""

import functools
from typing import Any

import numpy as np

from stillflow.api.array.creation import one_hot, zeros, zeros_like
from stillflow.api.array.ordering import transpose
from stillflow.api.array.shape import shape
from stillflow.api.math.casts import cast
from stillflow.api.math.clipping import clip_by_value
from stillflow.api.math.elementwise import exp, log, sigmoid
from stillflow.api.math.reductions import cumprod, cumsum
from stillflow.api.random import random_normal
from stillflow.api.variables.scope import get_variable, variable_scope
from stillflow.base import dtypes
from stillflow.frameworks.recurrent.seq2seq.attention import (
    BaseAttentionMechanism,
    bahdanau_score,
    luong_score,
    projection,
)
from stillflow.frameworks.recurrent.stepping import loop_over_time
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def safe_cumprod(x: Any, *args: Any, **kwargs: Any) -> Tensor:
    """By way of logarithms, so that its gradient is finite where `x` is zero."""
    with name_scope(None, "SafeCumprod", [x]):
        x = convert_to_tensor(x, name="x")
        smallest = np.finfo(x.dtype.as_numpy_dtype).tiny
        return exp(cumsum(log(clip_by_value(x, smallest, 1)), *args, **kwargs))


def _step_by_step(chosen: Tensor, previous: Tensor) -> Tensor:
    def step(_: Tensor, given: Any, passed_over: Tensor) -> tuple[Tensor, Tensor]:
        reached = passed_over + given[1]
        return reached * given[0], reached * (1 - given[0])

    sequences = [transpose(chosen, [1, 0]), transpose(previous, [1, 0])]
    start = zeros_like(chosen[:, 0] + previous[:, 0])
    (attention,), _ = loop_over_time(step, sequences, start, [(chosen.dtype, start.static_shape)])
    return transpose(attention)


def monotonic_attention(p_choose_i: Any, previous_attention: Any, mode: str) -> Tensor:
    chosen, previous = convert_to_tensor(p_choose_i), convert_to_tensor(previous_attention)
    if mode == "recursive":
        return _step_by_step(chosen, previous)
    if mode == "parallel":
        passed = safe_cumprod(1 - chosen, axis=1, exclusive=True)
        return chosen * passed * cumsum(previous / clip_by_value(passed, 1e-10, 1.0), axis=1)
    if mode == "hard":
        chosen *= cumsum(previous, axis=1)
        return chosen * cumprod(1 - chosen, axis=1, exclusive=True)
    raise ValueError(f"mode must be 'recursive', 'parallel', or 'hard', not {mode!r}.")


def monotonic_probabilities(
    score: Tensor, previous_alignments: Any, sigmoid_noise: float, mode: str, seed: int | None = None
) -> Tensor:
    if sigmoid_noise > 0:
        score += sigmoid_noise * random_normal(shape(score), dtype=score.dtype, seed=seed)
    chosen = cast(score > 0, score.dtype) if mode == "hard" else sigmoid(score)
    return monotonic_attention(chosen, previous_alignments, mode)


class BaseMonotonicAttentionMechanism(BaseAttentionMechanism):
    _score_bias_init: Any

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Tensor:
        return one_hot(zeros([batch_size], dtypes.int32), self._alignments_size, dtype=dtype)

    def _aligned(self, score: Tensor, state: Any) -> tuple[Tensor, Tensor]:
        bias = get_variable("attention_score_bias", dtype=score.dtype, initializer=self._score_bias_init)
        alignments = self._probability_fn(score + bias, state)
        return alignments, alignments


class LuongMonotonicAttention(BaseMonotonicAttentionMechanism):
    def __init__(
        self,
        num_units: Any,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: Any = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        choose = functools.partial(
            monotonic_probabilities, sigmoid_noise=sigmoid_noise, mode=mode, seed=sigmoid_noise_seed
        )
        keys = projection("memory_layer", num_units, dtype)
        super().__init__(
            None, memory, choose, memory_sequence_length, keys, True, score_mask_value, name=name
        )
        self._num_units, self._scale, self._score_bias_init = num_units, scale, score_bias_init

    def __call__(self, query: Tensor, state: Any) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "luong_monotonic_attention", [query]):
            return self._aligned(luong_score(query, self._keys, bool(self._scale)), state)


class BahdanauMonotonicAttention(BaseMonotonicAttentionMechanism):
    def __init__(
        self,
        num_units: Any,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: Any = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        choose = functools.partial(
            monotonic_probabilities, sigmoid_noise=sigmoid_noise, mode=mode, seed=sigmoid_noise_seed
        )
        queries, keys = (projection(f"{role}_layer", num_units, dtype) for role in ("query", "memory"))
        super().__init__(
            queries, memory, choose, memory_sequence_length, keys, True, score_mask_value, name=name
        )
        self._num_units, self._normalize, self._score_bias_init = num_units, normalize, score_bias_init

    def __call__(self, query: Tensor, state: Any) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "bahdanau_monotonic_attention", [query]):
            return self._aligned(
                bahdanau_score(self.query_layer(query), self._keys, bool(self._normalize)), state
            )
