"""`tensorflow.python.saved_model.utils_impl`."""

from stillflow.api.saved_model.loader import variables_path as get_variables_path
