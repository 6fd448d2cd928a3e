# /// script
# dependencies = [
#     "texar==0.2.4",
#     "tensorflow-probability==0.7.0", "cloudpickle==1.6.0", "decorator==4.4.2",
#     "regex==2026.12.32", "funcsigs==1.0.2", "sentencepiece==0.2.0", "six==1.17.0",
#     "requests==2.34.2", "certifi==2026.10.19.post1", "charset-normalizer==3.5.3", "idna==3.22",
#     "urllib3==2.8.1",
# ]
# ///
"""An encoder and an attention decoder learn to reverse three symbols."""

import numpy as np
import tensorflow as tf
import texar.tf as tx

tf.set_random_seed(1)
source = np.random.RandomState(9).randint(2, 5, size=(24, 3)).astype("int32")
target, starts, lengths = source[:, ::-1], np.zeros(24, "int32"), np.full(24, 3, "int32")
embedder = tx.modules.WordEmbedder(vocab_size=5, hparams={"dim": 8})
cell = {"rnn_cell": {"kwargs": {"num_units": 24}}}
memory, _ = tx.modules.UnidirectionalRNNEncoder(hparams=cell)(embedder(source), lengths)
decoder = tx.modules.AttentionRNNDecoder(
    memory, lengths, vocab_size=5, hparams={**cell, "attention": {"kwargs": {"num_units": 24}}}
)
taught, _, _ = decoder(inputs=embedder(np.column_stack([starts, target[:, :-1]])), sequence_length=lengths)
loss = tx.losses.sequence_sparse_softmax_cross_entropy(target, taught.logits, lengths)
train = tx.core.get_train_op(loss, hparams={"optimizer": {"kwargs": {"learning_rate": 0.03}}})
said, _, _ = decoder(
    decoding_strategy="infer_greedy",
    embedding=embedder,
    start_tokens=starts,
    end_token=1,
    max_decoding_length=3,
)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(120):
        session.run(train)
    assert (session.run(said.sample_id) == target).mean() > 0.9
