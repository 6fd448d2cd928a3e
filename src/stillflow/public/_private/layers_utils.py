"""`tensorflow.python.layers.utils`."""

from stillflow.frameworks.layers.conditions import smart_cond
from stillflow.frameworks.layers.conditions import smart_constant_value as constant_value
from stillflow.frameworks.layers.settings import normalize_data_format
