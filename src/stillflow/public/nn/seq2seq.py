"""`tf.nn.seq2seq`, as it was until 1.0."""

from stillflow.public.contrib.legacy_seq2seq import *
