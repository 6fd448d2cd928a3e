"""`tensorflow.python.client.session`."""

from stillflow.api.session import Session as BaseSession
from stillflow.api.session_types import FetchHandler as _FetchHandler
from stillflow.api.session_types import register_session_run_conversion_functions
