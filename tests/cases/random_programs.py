import functools

from tests.harness import Cases
from tests.random_graphs import programs

cases = Cases()


def last_run(seed, tf):
    """Unoptimized and on one thread, since 1.15 fails some of these otherwise."""
    config = tf.ConfigProto(inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return programs.observe(tf, seed, config=config)[-1]


# The gaps are programs that 1.15 cannot differentiate. test_random_graphs.py compares the tiers.
for seed in sorted(set(range(1000, 1024)) - {1006, 1007, 1011, 1017, 1019}):
    cases.probe(functools.partial(last_run, seed), f"seed {seed}", compiled=False)
