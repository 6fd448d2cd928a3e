"""The helpers of `tensorflow.python.keras.utils` that layers share."""

from stillflow.frameworks.layers.conditions import smart_cond
from stillflow.frameworks.layers.settings import normalize_data_format
from stillflow.frameworks.layers.windowed import conv_output_length, normalize_padding
