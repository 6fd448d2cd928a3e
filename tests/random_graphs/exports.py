"""Random programs as TensorFlow 1.15.5 builds them: `python -m tests.random_graphs.exports SEED...`.

In the ones kept here, gradients wait for the results of the loops that they go through.
"""

import gzip
import pathlib
import sys

from tests.random_graphs import programs

FOLDER = pathlib.Path(__file__).parents[1] / "data" / "random_graphs"

if __name__ == "__main__":
    import tensorflow as tf

    FOLDER.mkdir(exist_ok=True)
    for seed in sys.argv[1:]:
        with tf.Graph().as_default():
            programs.build(tf, int(seed))
            exported = tf.train.export_meta_graph().SerializeToString()
        (FOLDER / f"{seed}.meta.gz").write_bytes(gzip.compress(exported))
