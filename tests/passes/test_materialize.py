import pytest

import stillflow as tf
from tests.passes.graphs import fed


@pytest.mark.parametrize(("length", "count"), [(3, 0), (12, 1)])
def test_only_a_long_chain_with_several_readers_is_kept(watch, length, count):
    (x,), feed = fed([4])
    for _ in range(length):
        x = tf.sin(x)
    assert watch("materialize", [tf.cos(x), tf.exp(x)], feed).after.count("Keep(") == count


def test_a_random_draw_is_kept(watch):
    assert watch("materialize", tf.random_uniform([4], seed=1) * 2).after.count("Keep(") == 1
