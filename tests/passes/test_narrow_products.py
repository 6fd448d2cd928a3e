import stillflow as tf
from tests.passes.graphs import recurrence


def test_the_inputs_gradient_is_left_out_if_nothing_reads_it(watch):
    states, _, weight, feed = recurrence()
    change = watch("narrow_products", tf.gradients(states, weight), feed)
    assert "float32[4,7] = MatMul" in change.before and "SplitV(" in change.before
    assert "float32[4,7] = MatMul" not in change.after and "SplitV(" not in change.after


def test_it_stays_if_something_does(watch):
    states, x, weight, feed = recurrence()
    change = watch("narrow_products", tf.gradients(states, [x, weight]), feed)
    assert change.after == change.before
