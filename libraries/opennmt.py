# /// script
# dependencies = ["OpenNMT-tf==1.25.3", "rouge==0.3.1", "six==1.17.0"]
# ///
"""A tiny Transformer trains from text files to copy its input, and translates by beam search."""

import itertools
import pathlib

import opennmt

lines = [" ".join(words) for words in itertools.product("abc", repeat=2)]
pathlib.Path("text").write_text("\n".join(lines) + "\n")
pathlib.Path("words").write_text("\n".join(["<blank>", "<s>", "</s>", *"abc"]) + "\n")
embedders = [opennmt.inputters.WordEmbedder("words", 16) for _ in range(2)]
model = opennmt.models.Transformer(*embedders, 1, 16, 2, 16, dropout=0, attention_dropout=0, relu_dropout=0)
config = {
    "model_dir": "run",
    "data": {"train_features_file": "text", "train_labels_file": "text", "words": "words"},
    "params": {"optimizer": "AdamOptimizer", "learning_rate": 0.01, "beam_width": 2},
    "train": {"batch_size": 9, "train_steps": 150, "sample_buffer_size": 9},
    "infer": {"batch_size": 9},
}
pathlib.Path("run").mkdir()
runner = opennmt.Runner(model, config, seed=1)
runner.train()
runner.infer("text", "translated")
assert pathlib.Path("translated").read_text().splitlines() == lines
