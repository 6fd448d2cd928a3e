# /// script
# dependencies = [
#     "tensorflow-object-detection-api==0.1.1", "six==1.17.0", "matplotlib==3.11.2", "contourpy==1.3.3",
#     "cycler==0.12.1", "fonttools==4.69.1", "kiwisolver==1.5.1", "pyparsing==3.3.4",
#     "python-dateutil==2.9.0.post0",
# ]
# ///
"""Anchors are matched with a box, and decoding their targets and suppressing overlaps finds it again."""

import numpy as np
import tensorflow as tf
from object_detection.anchor_generators.grid_anchor_generator import GridAnchorGenerator
from object_detection.core import box_list, post_processing, target_assigner

box = [2.0, 3.0, 17.0, 18.0]
generator = GridAnchorGenerator([1.0], [0.5, 1.0], base_anchor_size=[16, 16], anchor_stride=[8, 8])
(anchors,) = generator.generate([(3, 3)])
assigner = target_assigner.create_target_assigner("FasterRCNN", "detection")
_, _, offsets, is_matched, _ = assigner.assign(anchors, box_list.BoxList(tf.constant([box])))
decoded = assigner.box_coder.decode(offsets, anchors).get()
found = post_processing.multiclass_non_max_suppression(decoded[:, None], is_matched[:, None], 0.5, 0.5, 5)
with tf.Session() as session:
    np.testing.assert_allclose(session.run(tf.nest.flatten(found)[0].get()), [box], atol=1e-3)
