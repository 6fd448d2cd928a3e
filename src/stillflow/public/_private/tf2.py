"""`tensorflow.python.tf2`."""

from stillflow.api.modes import is_on as enabled
from stillflow.api.modes import turn_off as disable
