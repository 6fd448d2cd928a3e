import stillflow as tf
from tests.passes.graphs import fed


def test_a_merges_index_goes_from_a_plan(watch):
    (x,), feed = fed([])
    change = watch("eliminate_dead_code", tf.cond(x > 0, lambda: x, lambda: -x), feed, mode="never")
    assert (change.before.count("merge("), change.after.count("merge(")) == (2, 1)


def test_what_only_gave_a_shape_goes_unless_it_can_fail(watch):
    (x,), feed = fed([4])
    rows = tf.placeholder(tf.int32, [2])
    sizes = [tf.raw_ops.Size(input=y) for y in (tf.sin(x), tf.gather(x, rows))]
    change = watch("eliminate_dead_code", sizes, {**feed, rows: [0, 1]})
    assert "Sin(" in change.before and "Sin(" not in change.after
    assert "GatherV2(" in change.after
