"""The modules of `tensorflow.python.keras.engine`."""

from stillflow.frameworks.keras.engine.network import Network
from stillflow.frameworks.layers.calling import masks_of as collect_previous_mask
from stillflow.frameworks.layers.input_spec import check_inputs as assert_input_compatibility
