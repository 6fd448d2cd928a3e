"""`slim.nets.resnet_v1`."""

from stillflow.frameworks.slim.nets.resnet import bottleneck_v1 as bottleneck
from stillflow.frameworks.slim.nets.resnet import (
    resnet_v1,
    resnet_v1_50,
    resnet_v1_101,
    resnet_v1_152,
    resnet_v1_200,
    resnet_v1_block,
)
from stillflow.frameworks.slim.nets.resnet_utils import resnet_arg_scope
from stillflow.public.contrib.slim.nets import resnet_utils
