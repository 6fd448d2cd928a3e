"""`tensorflow.python.util.tf_inspect`: the standard module as it was."""

from inspect import *  # noqa: F403

from stillflow.launcher.shims.functions import getargspec as getargspec
