"""`tf.keras.applications`: the networks of the Keras-Applications package."""

import keras_applications
from keras_applications.densenet import DenseNet121, DenseNet169, DenseNet201
from keras_applications.inception_resnet_v2 import InceptionResNetV2
from keras_applications.inception_v3 import InceptionV3
from keras_applications.mobilenet import MobileNet
from keras_applications.mobilenet_v2 import MobileNetV2
from keras_applications.nasnet import NASNetLarge, NASNetMobile
from keras_applications.resnet import ResNet50, ResNet101, ResNet152
from keras_applications.resnet_v2 import ResNet50V2, ResNet101V2, ResNet152V2
from keras_applications.vgg16 import VGG16
from keras_applications.vgg19 import VGG19
from keras_applications.xception import Xception

from stillflow.public import _lazy
from stillflow.public.keras import backend, layers, models, utils

# The package builds its networks with whichever Keras it is handed.
vars(keras_applications).update(
    _KERAS_BACKEND=backend, _KERAS_LAYERS=layers, _KERAS_MODELS=models, _KERAS_UTILS=utils
)

__getattr__, __dir__ = _lazy.submodules(__name__)
