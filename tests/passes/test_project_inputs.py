import re

import stillflow as tf
from tests.passes.graphs import fed, in_loops, recurrence


def test_the_inputs_of_all_steps_are_multiplied_before_the_loop(watch):
    states, _, _, feed = recurrence()
    after = watch("project_inputs", states, feed).after
    assert re.search(r"\n  %\d+: float32\[12,5\] = MatMul", after)
    assert "AddShare(" in in_loops(after)


def test_not_if_the_loop_writes_them(watch):
    (x, weight), feed = fed([4, 3], [3, 3])
    rows = tf.TensorArray(tf.float32, 3, clear_after_read=False).write(0, x)
    step = lambda i, rows: (i + 1, rows.write(i + 1, rows.read(i) @ weight))  # noqa: E731
    change = watch("project_inputs", tf.while_loop(lambda i, _: i < 2, step, (0, rows))[1].stack(), feed)
    assert "MatMul(" in in_loops(change.before) and change.after == change.before
