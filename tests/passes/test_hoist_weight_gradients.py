import stillflow as tf
from tests.passes.graphs import fed, in_loops, recurrence


def test_one_product_after_the_loop_replaces_one_in_each_step(watch):
    states, _, weight, feed = recurrence()
    change = watch("hoist_weight_gradients", tf.gradients(states, weight), feed)
    assert "float32[7,5] = MatMul" in in_loops(change.before)
    assert "float32[7,5] = MatMul" in change.after and "float32[7,5] = MatMul" not in in_loops(change.after)


def test_a_sum_that_the_loop_reads_stays(watch):
    (x,), feed = fed([3, 4, 2])
    sums = tf.scan(lambda total, row: total + tf.matmul(row, row, transpose_a=True), x, tf.zeros([2, 2]))
    change = watch("hoist_weight_gradients", sums, feed)
    assert change.after == change.before


def test_a_sum_keeps_its_first_value(watch):
    (x, first), feed = fed([3, 4, 2], [2, 2])
    total = tf.foldl(lambda total, row: total + tf.matmul(row, row, transpose_a=True), x, first)
    assert "MatMul(" not in in_loops(watch("hoist_weight_gradients", total, feed).after)
