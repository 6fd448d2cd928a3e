"""`tensorflow.python.util.tf_inspect`: the standard module as it was."""

from inspect import *  # noqa: F403

from stillflow.old_world.shims.libraries.standard import getargspec as getargspec
