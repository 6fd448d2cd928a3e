"""`slim.nets.vgg`."""

from stillflow.frameworks.slim.nets.plain import vgg_16, vgg_19, vgg_a, vgg_arg_scope, vgg_d, vgg_e
