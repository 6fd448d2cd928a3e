import stillflow as tf
from tests.harness import normal


def sparse_step():
    table, rows = tf.Variable(normal(9, 2)), tf.placeholder(tf.int32, [5])
    step = tf.train.AdagradOptimizer(0.1).minimize(tf.sin(tf.gather(table, rows)))
    return step, {rows: [3, 1, 3, 3, 0]}


def test_a_sparse_updates_rows_are_padded(watch):
    after = watch("pad_unique_rows", *sparse_step()).after
    assert "PaddedUnique(" in after and ") unique_rows" in after


def test_rows_that_are_fetched_too_are_not(watch, graph):
    step, feed = sparse_step()
    (unique,) = [op for op in graph.get_operations() if op.type == "Unique"]
    change = watch("pad_unique_rows", [step, unique.outputs[0]], feed)
    assert change.after == change.before and change.results[1].tolist() == [3, 1, 0]
