# /// script
# dependencies = [
#     "kashgari==1.1.5",
#     "keras-bert==0.81.0",
#     "keras-gpt-2==0.14.0",
#     "bert4keras==0.6.5",
#     "seqeval==0.0.10",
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
"""A BiLSTM-CRF tagger learns which words are places."""

import numpy as np
from kashgari.tasks.labeling import BiLSTM_CRF_Model

random = np.random.RandomState(14)
sentences = [list(random.choice(["go", "to", "rome", "oslo"], 4)) for _ in range(64)]
tags = [["B-LOC" if len(word) == 4 else "O" for word in sentence] for sentence in sentences]

model = BiLSTM_CRF_Model(hyper_parameters={"layer_blstm": {"units": 8, "return_sequences": True}})
model.fit(sentences, tags, epochs=30, batch_size=16, fit_kwargs={"verbose": 0})
assert np.mean(np.array(model.predict(sentences)) == tags) > 0.9
