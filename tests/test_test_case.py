"""`tf.test.TestCase`, tested with itself."""

import numpy as np

import stillflow as tf


class TestTestCase(tf.test.TestCase):
    def test_the_cached_session_keeps_its_variables(self):
        weight = tf.Variable(3.0)
        with self.test_session():
            weight.initializer.run()
        self.assertEqual(self.evaluate(weight), 3)
        with self.session(), self.assertRaisesOpError("uninitialized"):
            weight.eval()

    def test_comparisons_that_hold(self):
        x = tf.constant([1.0, np.nan])
        self.assertAllEqual(x, [1, np.nan])
        self.assertAllClose(
            {"a": [x, [1]], "b": [{"c": 2}]}, {"a": [[1 + 1e-7, np.nan], [1]], "b": [{"c": 2}]}
        )
        self.assertAllCloseAccordingToType(np.float16(1), 1.0005)
        self.assertAllInRange(x[:1], 1, 2)
        self.assertProtoEquals("dim { size: 2 }", x.shape.as_proto())
        self.assertDeviceEqual("/cpu:0", "/device:CPU:0")

    def test_comparisons_that_fail(self):
        for check, *arguments in [
            (self.assertAllEqual, [1, 1], 1),
            (self.assertAllClose, [[1], [1, 2]], [[1], [1, 3]]),
            (self.assertAllClose, {"a": 1}, {"b": 1}),
            (self.assertNotAllClose, 1, 1),
            (self.assertAllInRange, [1], 1, 2, True),
            (self.assertAllInSet, [1, 4], {1, 2}),
            (self.assertNear, 1, 2, 0.5),
            (self.assertDTypeEqual, tf.constant(1), np.int64),
            (self.assertShapeEqual, np.ones(2), tf.ones(3)),
        ]:
            self.assertRaises(AssertionError, check, *arguments)

    def test_a_thread_reports_its_error(self):
        thread = self.checkedThread(int, ["x"])
        thread.start()
        self.assertRaisesRegex(AssertionError, "invalid literal", thread.join)

    def test_graphs_are_equal_in_any_order(self):
        tf.constant(1) + 2
        graph_def = tf.get_default_graph().as_graph_def()
        tf.test.assert_equal_graph_def(graph_def, tf.GraphDef(node=graph_def.node[::-1]))
        self.assertRaises(AssertionError, tf.test.assert_equal_graph_def, graph_def, tf.GraphDef())

    def test_gpus_are_those_of_a_session(self):
        has_gpu = any(device.device_type == "GPU" for device in tf.Session().list_devices())
        self.assertEqual(tf.test.is_gpu_available(), has_gpu)
