"""A decoder that follows the few best sequences of each example. Its tensors are [batch, beam, ...]."""

from typing import Any, NamedTuple

from stillflow.api.array.creation import one_hot, zeros, zeros_like
from stillflow.api.array.gather import gather, gather_nd
from stillflow.api.array.joining import stack
from stillflow.api.array.masks import sequence_mask
from stillflow.api.array.ordering import transpose
from stillflow.api.array.searching import where_v2
from stillflow.api.array.shape import reshape, size
from stillflow.api.array.tiling import tile
from stillflow.api.control_flow.tensor_array import TensorArray
from stillflow.api.default_graph import get_static_value
from stillflow.api.math.arithmetic import add_n, minimum
from stillflow.api.math.casts import cast
from stillflow.api.math.elementwise import log
from stillflow.api.math.logic import equal
from stillflow.api.math.reductions import reduce_max, reduce_sum
from stillflow.api.math.sequences import range_
from stillflow.api.nn.activations import log_softmax
from stillflow.api.nn.ranking import top_k
from stillflow.base import dtypes, nest
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.recurrent.cell import size_at
from stillflow.frameworks.recurrent.seq2seq.attention_wrapper import AttentionWrapperState
from stillflow.frameworks.recurrent.seq2seq.decoding import CellDecoder, Decoder
from stillflow.frameworks.recurrent.seq2seq.helpers import as_embedding_function, checked_tokens
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    predicted_ids: Any
    beam_search_decoder_output: Any


def _sizes(x: Tensor, start: int = 0) -> list[Any]:
    if x.shape.ndims is None:
        raise ValueError(f"Expected tensor ({x}) to have known rank, but ndims == None.")
    return [size_at(x, axis) for axis in range(start, x.shape.ndims)]


def _map_batched(function: Any, structure: Any) -> Any:
    """Leaves alone the parts that have no row for each example."""
    return nest.map_structure(
        lambda x: x if isinstance(x, TensorArray) or x.shape.ndims == 0 else function(x), structure
    )


def tile_batch(t: Any, multiplier: Any, name: str | None = None) -> Any:
    def repeat(x: Any) -> Tensor:
        x = convert_to_tensor(x, name="t")
        if not x.shape.ndims:
            raise ValueError(f"t must have statically known rank of at least 1, but is {x}")
        batch, *rest = _sizes(x)
        return reshape(tile(x[:, None], [1, multiplier] + [1] * len(rest)), [batch * multiplier, *rest])

    with name_scope(name, "tile_batch", nest.flatten(t)):
        return nest.map_structure(repeat, t)


def gather_tree(
    step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: str | None = None
) -> Tensor:
    return raw.GatherTree(step_ids, parent_ids, max_sequence_lengths, end_token, name=name)


def gather_tree_from_array(t: Tensor, parent_ids: Tensor, sequence_length: Tensor) -> Tensor:
    """Reorders what was recorded at each step, as [time, batch * beam, ...], to follow the final beams."""
    steps, batch, width = _sizes(parent_ids)
    origin = zeros_like(parent_ids)
    own, lengths = origin + range_(width), cast(reduce_max(sequence_length, 1), dtypes.int32)
    running = transpose(sequence_mask(sequence_length, steps), [2, 0, 1])
    beams = where_v2(running, gather_tree(own, parent_ids, lengths, -1), own)
    places = stack([origin + range_(steps)[:, None, None], origin + range_(batch)[:, None], beams], 3)
    return reshape(gather_nd(reshape(t, [steps, batch, width, -1]), places), _sizes(t))


def _is_zero(weight: Any) -> bool:
    return get_static_value(weight) == 0


def _attention_of(cell_state: Any) -> Tensor:
    """The mean alignments of all the attention in a cell."""
    is_stack = isinstance(cell_state, tuple) and not isinstance(cell_state, AttentionWrapperState)
    states = cell_state if is_stack else [cell_state]
    found = [nest.flatten(x.alignments) for x in states if isinstance(x, AttentionWrapperState)]
    if not found:
        raise ValueError("coverage_penalty_weight must be 0.0 if no cell is attentional.")
    return add_n([add_n(each) / len(each) for each in found]) / len(found)


class BeamSearchDecoder(CellDecoder, Decoder):
    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        initial_state: Any,
        beam_width: Any,
        output_layer: Any = None,
        length_penalty_weight: Any = 0.0,
        coverage_penalty_weight: Any = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        super().__init__(cell, output_layer)
        self._embedding_fn = as_embedding_function(embedding)
        start_tokens, self._end_token = checked_tokens(start_tokens, end_token)
        self._batch_size = size(start_tokens)
        self._beam_width = beam_width
        self._length_penalty_weight = length_penalty_weight
        self._coverage_penalty_weight = coverage_penalty_weight
        self._reorder_tensor_arrays = reorder_tensor_arrays
        self._initial_cell_state = _map_batched(self._split_beams, initial_state)
        self._start_tokens = tile(start_tokens[:, None], [1, beam_width])
        self._start_inputs = self._embedding_fn(self._start_tokens)

    @property
    def batch_size(self) -> Tensor:
        return self._batch_size

    @property
    def tracks_own_finished(self) -> bool:
        return True

    @property
    def output_size(self) -> Any:
        return BeamSearchDecoderOutput(*[TensorShape([get_static_value(self._beam_width)])] * 3)

    @property
    def output_dtype(self) -> Any:
        dtype = nest.flatten(self._initial_cell_state)[0].dtype
        return BeamSearchDecoderOutput(dtype, dtypes.int32, dtypes.int32)

    def _split_beams(self, x: Tensor) -> Tensor:
        batch, width = get_static_value(self._batch_size), get_static_value(self._beam_width)
        if None not in (batch, width, x.shape[0].value) and batch * width != x.shape[0].value:
            raise ValueError(
                f"Unexpected behavior when reshaping between beam width and batch size: {x.name!r} has "
                f"{x.shape[0]} rows, not {batch} * {width}. Tile the initial state with tile_batch."
            )
        return reshape(x, [self._batch_size, self._beam_width, *_sizes(x, 1)])

    def _merge_beams(self, x: Tensor) -> Tensor:
        return reshape(x, [self._batch_size * self._beam_width, *_sizes(x, 2)])

    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        # The beams start out alike, so only the first takes part in the first step.
        first = zeros([self._batch_size], dtypes.int32)
        finished = one_hot(first, self._beam_width, False, True, dtype=dtypes.bool)
        dtype = self.output_dtype.scores
        log_probs = log(cast(~finished, dtype))
        covered = () if _is_zero(self._coverage_penalty_weight) else _attention_of(self._initial_cell_state)
        lengths = zeros_like(finished, dtypes.int64)
        state = BeamSearchDecoderState(self._initial_cell_state, log_probs, finished, lengths, covered)
        return finished, self._start_inputs, state

    def _penalized(self, totals: Tensor, state: Any, is_end: Tensor, covered: Any) -> Tensor:
        """The scores by which candidates are ranked (Wu et al., 2016)."""
        dtype = totals.dtype
        if not _is_zero(self._length_penalty_weight):
            lengths = cast(state.lengths, dtype)[:, :, None] + cast(
                ~state.finished[:, :, None] & ~is_end, dtype
            )
            totals /= ((5 + lengths) / 6) ** cast(self._length_penalty_weight, dtype)
        if not _is_zero(self._coverage_penalty_weight):
            # Padding gets no attention at all, and costs nothing.
            coverage = reduce_sum(log(minimum(covered + cast(equal(covered, 0), dtype), 1)), 2)
            totals += (coverage * cast(state.finished, dtype) * self._coverage_penalty_weight)[:, :, None]
        return totals

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, ...]:
        with name_scope(name, "BeamSearchDecoderStep"):
            outputs, cell_state = self._cell(*_map_batched(self._merge_beams, (inputs, state.cell_state)))
            outputs, cell_state = _map_batched(self._split_beams, (outputs, cell_state))
            log_probs = log_softmax(self._projected(outputs))
            dtype, vocabulary = log_probs.dtype, size_at(log_probs, 2)

            # A finished beam can only go on with the end token, at no cost.
            is_end = equal(range_(vocabulary), self._end_token)
            ended = cast(~is_end, dtype) * dtype.min
            totals = state.log_probs[:, :, None] + where_v2(state.finished[:, :, None], ended, log_probs)
            covered = state.accumulated_attention_probs
            if not _is_zero(self._coverage_penalty_weight):
                covered += _attention_of(cell_state) * cast(~state.finished, dtype)[:, :, None]
            candidates = reshape(self._penalized(totals, state, is_end, covered), [self._batch_size, -1])
            scores, chosen = top_k(candidates, self._beam_width)
            ids, parents = chosen % vocabulary, chosen // vocabulary

            rows = parents + (range_(self._batch_size) * self._beam_width)[:, None]
            cell_state, was_finished, lengths, covered = _map_batched(
                lambda x: gather(self._merge_beams(x), rows),
                (cell_state, state.finished, state.lengths, covered),
            )
            following = BeamSearchDecoderState(
                cell_state,
                gather(reshape(totals, [-1]), rows * vocabulary + ids),
                was_finished | equal(ids, self._end_token),
                lengths + cast(~was_finished, dtypes.int64),
                covered,
            )
            for old, new in zip(nest.flatten(state), nest.flatten(following)):
                if isinstance(new, Tensor):
                    new.set_shape(old.shape)
        output = BeamSearchDecoderOutput(scores, ids, parents)
        return output, following, self._embedding_fn(ids), following.finished

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        def reordered(x: Any) -> Any:
            if isinstance(x, TensorArray) and x.element_shape.ndims:
                return gather_tree_from_array(x.stack(), outputs.parent_ids, final_state.lengths)
            return x

        longest = cast(reduce_max(final_state.lengths, 1), dtypes.int32)
        ids = gather_tree(outputs.predicted_ids, outputs.parent_ids, longest, self._end_token)
        if self._reorder_tensor_arrays:
            final_state = final_state._replace(
                cell_state=nest.map_structure(reordered, final_state.cell_state)
            )
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state
