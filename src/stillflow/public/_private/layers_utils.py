"""`tensorflow.python.layers.utils`."""

from stillflow.frameworks.keras.custom_layers import (
    conv_input_length,
    convert_data_format,
    get_reachable_from_inputs,
    object_list_uid,
)
from stillflow.frameworks.layers.conditions import smart_cond
from stillflow.frameworks.layers.conditions import smart_constant_value as constant_value
from stillflow.frameworks.layers.configured import int_tuple as normalize_tuple
from stillflow.frameworks.layers.connectivity import int_shape as static_shape
from stillflow.frameworks.layers.settings import normalize_data_format
from stillflow.frameworks.layers.windowed import conv_output_length, normalize_padding
from stillflow.frameworks.layers.windowed import plain_deconv_output_length as deconv_output_length
