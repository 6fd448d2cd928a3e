"""`tensorflow.python.platform.googletest`."""

from stillflow.api.testing.case import TestCase, main
