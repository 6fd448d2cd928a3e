import stillflow as tf


def test_another_tasks_nodes_become_one_call(monkeypatch, capsys):
    (worker,), _ = tf.test.create_local_cluster(1, 1)
    monkeypatch.setenv("STILLFLOW_DEBUG", "distribute")
    x = tf.placeholder(tf.float32, [])
    with tf.device("/job:ps/task:0"):
        far = tf.exp(tf.sin(x))
    with tf.Session(worker.target) as sess:
        assert sess.run(tf.negative(far), {x: 0}) == -1
    printed = capsys.readouterr().err.partition("after distribute")[2].partition("return")[0]
    assert printed.count("CallTasks(%0)") == 1 and "Neg(" in printed and "Sin(" not in printed
