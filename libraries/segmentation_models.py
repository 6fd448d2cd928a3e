# /// script
# dependencies = [
#     "segmentation-models==1.0.1",
#     "efficientnet==1.0.0",
#     "image-classifiers==1.0.0",
#     "keras==2.2.4",
# ]
# ///
"""A U-Net on a ResNet-18 takes a few steps towards marking the bright pixels."""

import keras
import numpy as np
import segmentation_models as sm

images = np.random.RandomState(8).rand(4, 32, 32, 3)
masks = np.zeros((4, 32, 32, 1))
masks[:, :16] = 1
images += masks

model = sm.Unet("resnet18", (32, 32, 3), encoder_weights=None, decoder_filters=(4, 4, 4, 4, 4))
model.compile(keras.optimizers.Adam(0.01), sm.losses.bce_jaccard_loss, metrics=[sm.metrics.iou_score])
losses = [model.train_on_batch(images, masks)[0] for _ in range(5)]
assert losses[-1] < losses[0], losses
