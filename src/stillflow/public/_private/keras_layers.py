"""The modules of `tensorflow.python.keras.layers`."""

from stillflow.frameworks.keras.layers.merging import Merge as _Merge
from stillflow.frameworks.layers.batch_norm import BatchNormalization as BatchNormalizationBase
from stillflow.frameworks.layers.convolution import Conv
from stillflow.frameworks.layers.separable import SeparableConv
