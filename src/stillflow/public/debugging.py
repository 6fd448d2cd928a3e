"""`tf.debugging`."""

from stillflow.api.assertions import assert_shapes
from stillflow.api.control_flow.actions import Assert
from stillflow.api.device_config import get_log_device_placement, set_log_device_placement
from stillflow.api.math.elementwise import is_finite, is_inf, is_nan
from stillflow.api.math.numerics import check_numerics, is_non_decreasing, is_strictly_increasing
from stillflow.api.math.numerics import verify_tensor_all_finite as assert_all_finite
from stillflow.public._assertions import *
