"""`tensorflow.python.framework.c_api_util`."""

from stillflow.api.extending.registries import ApiDefMap
