"""`tensorflow.python.util.nest`."""

from stillflow.base.nest import sequence_like as _sequence_like
from stillflow.base.nest_paths import is_namedtuple as _is_namedtuple
