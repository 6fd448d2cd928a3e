# /// script
# dependencies = [
#     "lucid==0.3.8", "future==1.0.0", "cachetools==5.3.3", "filelock==3.13.1", "more-itertools==10.2.0",
#     "decorator==4.4.2", "six==1.17.0",
# ]
# ///
"""Feature visualization makes a reddish picture for a channel that detects red."""

import numpy as np
import tensorflow as tf
from lucid.modelzoo.vision_base import Model
from lucid.optvis import param, render

picture = tf.placeholder(tf.float32, [None, None, None, 3], name="picture")
tf.nn.relu(tf.nn.conv2d(picture, np.float32([2, -1, -1]).reshape(1, 1, 3, 1), [1] * 4, "SAME"), name="red")
tf.train.write_graph(tf.get_default_graph(), ".", "detector.pb", as_text=False)


class Detector(Model):
    model_path, input_name = "detector.pb", "picture"
    image_shape, image_value_range = (16, 16, 3), (0, 1)


detector = Detector()
detector.load_graphdef()
(made,) = render.render_vis(
    detector, "red:0", lambda: param.image(16, fft=False), transforms=[], thresholds=[60], verbose=False
)
red, green, blue = made.mean(axis=(0, 1, 2))
assert red > max(green, blue) + 0.1, (red, green, blue)
