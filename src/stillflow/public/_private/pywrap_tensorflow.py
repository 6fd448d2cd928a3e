"""`tensorflow.python.pywrap_tensorflow`."""

from stillflow.api.extending.conversions import TF_TryEvaluateConstant_wrapper
