"""The modules of `tensorflow.python.keras.utils`."""

from stillflow.base.arguments import as_list as to_list
from stillflow.frameworks.keras.custom_layers import (
    conv_input_length,
    convert_data_format,
    convert_kernel,
    convert_shapes,
    count_params,
    get_reachable_from_inputs,
    has_arg,
    is_all_none,
    is_tensor_or_tensor_list,
    make_batches,
    object_list_uid,
    print_summary,
    shape_type_conversion,
    slice_arrays,
    validate_kwargs,
)
from stillflow.frameworks.keras.layers.functions import func_dump, func_load
from stillflow.frameworks.keras.losses import Reduction as ReductionV2
from stillflow.frameworks.keras.losses import compute_weighted_loss, reduce_weighted_loss
from stillflow.frameworks.layers.conditions import smart_cond
from stillflow.frameworks.layers.conditions import smart_constant_value as constant_value
from stillflow.frameworks.layers.configured import int_tuple as normalize_tuple
from stillflow.frameworks.layers.connectivity import is_symbolic_tensor, register_symbolic_tensor_type
from stillflow.frameworks.layers.naming import snake_case as to_snake_case
from stillflow.frameworks.layers.settings import normalize_data_format
from stillflow.frameworks.layers.windowed import conv_output_length, deconv_output_length, normalize_padding
from stillflow.graph.convert import is_tensor as is_tensor_or_variable
