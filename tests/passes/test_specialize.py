import re

import pytest

import stillflow as tf
from tests.harness import normal
from tests.passes.graphs import fed


def test_shapes_are_filled_in_and_their_arithmetic_goes(watch):
    x = tf.placeholder(tf.float32)
    change = watch("specialize", tf.reshape(x, [tf.shape(x)[0] * 2, -1]), {x: normal(3, 4)})
    assert "= Shape(" in change.before and "= Shape(" not in change.after
    assert "float32[6,2] = Reshape(%0, [6, -1])" in change.after


def test_a_branch_on_a_fed_flag_is_decided_and_one_on_data_is_not(watch):
    (x,), feed = fed([])
    flag = tf.placeholder(tf.bool, [])
    y = tf.cond(flag, lambda: tf.sin(x), lambda: tf.cos(x))
    after = watch("specialize", tf.cond(y > 0, lambda: tf.exp(y), lambda: y), {**feed, flag: True}).after
    assert "Sin(%0)  #" in after and "Cos(" not in after
    assert after.count("merge(") == 1 and re.search(r"Exp\S+ if %", after)


@pytest.mark.parametrize("steps", [0, 3])
def test_a_loop_over_a_sequence_gets_its_trips(watch, steps):
    x = tf.placeholder(tf.float32, [None, 2])
    after = watch("specialize", tf.map_fn(tf.sin, x), {x: normal(steps, 2)}).after
    assert f"loop of at most {steps} trips" in after and ("Sin(" in after) == bool(steps)


def test_branches_that_differ_in_the_sign_of_zero_are_not_one_constant(watch):
    x = tf.placeholder(tf.float32, [])
    assert watch("specialize", 1 / tf.cond(x > 0, lambda: 0.0, lambda: -0.0), {x: 1}).results > 0
    assert watch("specialize", 1 / tf.cond(x > 0, lambda: 0.0, lambda: -0.0), {x: -1}).results < 0
