# /// script
# dependencies = [
#     "keras-bert==0.81.0",
#     "keras==2.2.4",
#     "keras-transformer==0.31.0",
#     "keras-pos-embd==0.11.0",
#     "keras-multi-head==0.22.0",
#     "keras-layer-normalization==0.14.0",
#     "keras-position-wise-feed-forward==0.6.0",
#     "keras-embed-sim==0.7.0",
#     "keras-self-attention==0.41.0",
# ]
# ///
"""A tiny BERT is pre-trained on three sentence pairs, with the library's warm-up optimizer."""

import numpy as np
from keras_bert import compile_model, gen_batch_inputs, get_base_dict, get_model

pairs = [[list("abc"), list("de")], [list("fgh"), list("ab")], [list("ed"), list("hgf")]]
tokens = get_base_dict()
for letter in "abcdefgh":
    tokens[letter] = len(tokens)

model = get_model(
    len(tokens), pos_num=10, seq_len=10, embed_dim=8, transformer_num=1, head_num=2, feed_forward_dim=8
)
compile_model(model, warmup_steps=2, decay_steps=100, learning_rate=0.02)
np.random.seed(6)
inputs, targets = gen_batch_inputs(pairs, tokens, list(tokens), seq_len=10, mask_rate=0.5)
losses = [model.train_on_batch(inputs, targets)[0] for _ in range(30)]
assert losses[-1] < losses[0] / 2, losses
