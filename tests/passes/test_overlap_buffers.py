import stillflow as tf


def test_a_put_begins_before_a_take_and_ends_after_it(watch):
    queue = tf.FIFOQueue(1, tf.int32, [()])
    change = watch("overlap_buffers", [queue.dequeue(), queue.enqueue_many([[7, 8]])])
    assert change.before.index("QueueDequeue") < change.before.index("QueueEnqueue")
    assert (
        change.after.index("QueueEnqueue")
        < change.after.index("QueueDequeue")
        < change.after.index("FinishPut")
    )
    assert change.results[0] == 7
