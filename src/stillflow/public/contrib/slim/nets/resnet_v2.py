"""`slim.nets.resnet_v2`."""

from stillflow.frameworks.slim.nets.resnet import bottleneck_v2 as bottleneck
from stillflow.frameworks.slim.nets.resnet import (
    resnet_v2,
    resnet_v2_50,
    resnet_v2_101,
    resnet_v2_152,
    resnet_v2_200,
    resnet_v2_block,
)
from stillflow.frameworks.slim.nets.resnet_utils import resnet_arg_scope
from stillflow.public.contrib.slim.nets import resnet_utils
