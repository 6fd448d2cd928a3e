"""`slim.nets.resnet_utils`."""

from stillflow.frameworks.slim.nets.resnet_utils import (
    Block,
    conv2d_same,
    resnet_arg_scope,
    stack_blocks_dense,
    subsample,
)
