import pytest

import stillflow as tf
from tests.passes.graphs import fed


def test_strings_and_the_loops_that_hold_them_stay_on_the_host(watch):
    (x,), feed = fed([])
    loop = tf.while_loop(lambda y: y < 3, lambda y: tf.string_to_number(tf.as_string(y + 1)), [x])
    lines = watch("mark_host_nodes", [loop, tf.sin(x)], feed).after.splitlines()
    hosted = [line for line in lines if "(host: " in line]
    assert len(hosted) == 3 and "it holds while/AsString" in hosted[0]


def test_a_constant_string_is_no_obstacle(watch):
    (x,), feed = fed([])
    assert "host:" not in watch("mark_host_nodes", tf.Assert(x < 9, ["too large", x]), feed).after


def test_a_fetch_from_a_branch_that_data_skips_has_no_value(tier):
    x = tf.placeholder(tf.float32, [2])
    _, taken = tf.raw_ops.Switch(data=x, pred=tf.reduce_sum(x) > 0)
    with tf.Session() as sess:
        assert sess.run(taken + 1, {x: [1, 2]}).tolist() == [2, 3]
        with pytest.raises(tf.errors.InvalidArgumentError, match="does not have value"):
            sess.run(taken + 1, {x: [-1, -2]})
