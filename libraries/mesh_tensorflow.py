# /// script
# dependencies = ["mesh-tensorflow==0.1.4", "gin-config==0.3.0", "future==1.0.0", "six==1.17.0"]
# ///
"""A product that is split between two devices, and its gradient, equal NumPy's."""

import mesh_tensorflow as mtf
import numpy as np
import tensorflow as tf

random = np.random.RandomState(0)
left, right = random.randn(4, 6).astype("float32"), random.randn(6, 2).astype("float32")
graph = mtf.Graph()
mesh = mtf.Mesh(graph, "mesh")
rows, inner, columns = mtf.Dimension("rows", 4), mtf.Dimension("inner", 6), mtf.Dimension("columns", 2)
x = mtf.import_tf_tensor(mesh, tf.constant(left), [rows, inner])
weights = mtf.get_variable(mesh, "weights", [inner, columns], initializer=tf.constant_initializer(right))
product = mtf.einsum([x, weights], [rows, columns])
(slope,) = mtf.gradients([mtf.reduce_sum(product)], [weights])
devices = mtf.placement_mesh_impl.PlacementMeshImpl([("all", 2)], [("inner", "all")], ["/cpu:0", "/cpu:1"])
lowering = mtf.Lowering(graph, {mesh: devices})
results = [lowering.export_to_tf_tensor(one) for one in (product, slope)]
creator = tf.train.ChiefSessionCreator(config=tf.ConfigProto(device_count={"CPU": 2}))
with tf.train.MonitoredSession(creator, [mtf.MtfRestoreHook(lowering)]) as session:
    found_product, found_slope = session.run(results)
np.testing.assert_allclose(found_product, left @ right, atol=1e-5)
np.testing.assert_allclose(found_slope, left.T @ np.ones((4, 2)), atol=1e-5)
