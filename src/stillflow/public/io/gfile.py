"""`tf.io.gfile`."""

from stillflow.api.gfile import GFile, glob
from stillflow.base.files import (
    copy,
    exists,
    isdir,
    listdir,
    makedirs,
    mkdir,
    remove,
    rename,
    rmtree,
    stat,
    walk,
)
