"""`tf.contrib.seq2seq`, with the private names that programs import."""

from stillflow.frameworks.recurrent.seq2seq.attention import (
    AttentionMechanism,
    BahdanauAttention,
    LuongAttention,
    hardmax,
)
from stillflow.frameworks.recurrent.seq2seq.attention import BaseAttentionMechanism as _BaseAttentionMechanism
from stillflow.frameworks.recurrent.seq2seq.attention import bahdanau_score as _bahdanau_score
from stillflow.frameworks.recurrent.seq2seq.attention import luong_score as _luong_score
from stillflow.frameworks.recurrent.seq2seq.attention import mask_score as _maybe_mask_score
from stillflow.frameworks.recurrent.seq2seq.attention import prepare_memory as _prepare_memory
from stillflow.frameworks.recurrent.seq2seq.attention_wrapper import AttentionWrapper, AttentionWrapperState
from stillflow.frameworks.recurrent.seq2seq.attention_wrapper import compute_attention as _compute_attention
from stillflow.frameworks.recurrent.seq2seq.beam_search import (
    BeamSearchDecoder,
    BeamSearchDecoderOutput,
    BeamSearchDecoderState,
    FinalBeamSearchDecoderOutput,
    gather_tree,
    gather_tree_from_array,
    tile_batch,
)
from stillflow.frameworks.recurrent.seq2seq.decoding import (
    BasicDecoder,
    BasicDecoderOutput,
    Decoder,
    dynamic_decode,
)
from stillflow.frameworks.recurrent.seq2seq.helpers import (
    CustomHelper,
    GreedyEmbeddingHelper,
    Helper,
    InferenceHelper,
    SampleEmbeddingHelper,
    ScheduledEmbeddingTrainingHelper,
    ScheduledOutputTrainingHelper,
    TrainingHelper,
)
from stillflow.frameworks.recurrent.seq2seq.losses import sequence_loss
from stillflow.frameworks.recurrent.seq2seq.monotonic import (
    BahdanauMonotonicAttention,
    LuongMonotonicAttention,
    monotonic_attention,
    safe_cumprod,
)
from stillflow.frameworks.recurrent.seq2seq.monotonic import (
    BaseMonotonicAttentionMechanism as _BaseMonotonicAttentionMechanism,
)
from stillflow.frameworks.recurrent.seq2seq.monotonic import (
    monotonic_probabilities as _monotonic_probability_fn,
)
from stillflow.frameworks.recurrent.stepping import as_tensor_array as _unstack_ta
from stillflow.frameworks.recurrent.stepping import transpose_batch_time as _transpose_batch_time
