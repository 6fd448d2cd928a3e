"""`tf.contrib.legacy_seq2seq`, which was `tf.nn.seq2seq` until 1.0."""

from stillflow.frameworks.recurrent.linear import Linear, linear
from stillflow.frameworks.recurrent.seq2seq.legacy_decoders import (
    argmax_and_embed as _extract_argmax_and_embed,
)
from stillflow.frameworks.recurrent.seq2seq.legacy_decoders import (
    attention_decoder,
    embedding_attention_decoder,
    embedding_rnn_decoder,
    rnn_decoder,
)
from stillflow.frameworks.recurrent.seq2seq.legacy_models import (
    basic_rnn_seq2seq,
    embedding_attention_seq2seq,
    embedding_rnn_seq2seq,
    embedding_tied_rnn_seq2seq,
    model_with_buckets,
    one2many_rnn_seq2seq,
    tied_rnn_seq2seq,
)
from stillflow.frameworks.recurrent.seq2seq.losses import listed_loss as sequence_loss
from stillflow.frameworks.recurrent.seq2seq.losses import listed_loss_by_example as sequence_loss_by_example
