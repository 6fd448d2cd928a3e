from absl.flags import *

from stillflow.api.flags import FLAGS, DEFINE_boolean, DEFINE_float, DEFINE_integer, DEFINE_string
from stillflow.api.flags import DEFINE_boolean as DEFINE_bool
