"""Candidate samplers and the sampled losses."""

import os
import tempfile

import numpy as np

from tests.harness import Cases, normal, raised

cases = Cases()
TRUE = np.array([[1, 2], [3, 1], [0, 4]])
SAMPLE = [1, 3, 5, 0], np.full((3, 2), 0.3, np.float32), np.float32([0.1, 0.2, 0.5, 0.4])


def twice(tf, sample):
    with tf.Session() as sess:
        return [sess.run(sample), sess.run(sample)]


for kind in ("uniform", "log_uniform", "learned_unigram"):

    @cases.probe(name=kind)
    def seeded(tf, kind=kind):
        sampler = getattr(tf.nn, kind + "_candidate_sampler")
        return twice(tf, [sampler(TRUE, 2, 6, unique, 7, seed=3) for unique in (False, True)])


@cases.probe
def fixed_unigram(tf):
    options = {"distortion": 0.75, "num_reserved_ids": 1, "seed": 5}
    listed = tf.nn.fixed_unigram_candidate_sampler(TRUE, 2, 20, False, 6, unigrams=[9, 2, 3, 1, 5], **options)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "words.csv")
        with open(path, "wb") as file:
            file.write(b"the,9\r\na,b,2\r\nof,3\r\nzebra,1\r\nto,5\r\n")
        return twice(
            tf, [listed, tf.nn.fixed_unigram_candidate_sampler(TRUE, 2, 4, True, 6, path, **options)]
        )


@cases.probe
def every_class(tf):
    too_few = tf.nn.uniform_candidate_sampler(TRUE, 2, 6, True, 5)
    return twice(tf, tf.nn.all_candidate_sampler(TRUE, 2, 5, True)), raised(twice, tf, too_few)


def losses(tf, weights, biases, labels, inputs):
    return [
        loss(weights, biases, labels, inputs, 4, 6, 2, SAMPLE, remove_accidental_hits=removes)
        for loss in (tf.nn.nce_loss, tf.nn.sampled_softmax_loss)
        for removes in (False, True)
    ]


cases.op("hits", lambda tf, true: list(tf.nn.compute_accidental_hits(true, [1, 3, 1, 0], 2)), TRUE)
cases.op("losses", losses, normal(6, 2), normal(6), TRUE, normal(3, 2), grad=1, same_graph=False)
cases.op(
    "seeded_loss",
    lambda tf, x: tf.nn.sampled_softmax_loss(
        [tf.constant(normal(3, 2))] * 2, tf.ones(6), tf.constant(TRUE[:, :1]), x, 3, 6, seed=1
    ),
    normal(3, 2),
    same_graph=False,
)
