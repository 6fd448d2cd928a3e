"""slim.nets. A digest stands for each long list."""

import hashlib

from tests.cases._layers import adder
from tests.harness import Cases, raised

cases = Cases()
_ATTRS = {
    "Conv2D": ("strides", "padding"),
    "DepthwiseConv2dNative": ("strides", "padding"),
    "MaxPool": ("ksize", "strides", "padding"),
    "AvgPool": ("ksize", "strides", "padding"),
    "FusedBatchNormV3": ("epsilon", "is_training"),
    "ConcatV2": (),
    "BiasAdd": (),
    "Relu": (),
    "Pad": (),
    "Softmax": (),
}


def nets(tf):
    if tf.__name__ == "tensorflow":
        from tensorflow.contrib.slim import nets

        return nets
    return tf.contrib.slim.nets


def digest(rows):
    return [len(rows), rows[:1] + rows[-1:], hashlib.md5(repr(rows).encode()).hexdigest()]


def wiring(op):
    attrs = [op.get_attr(name) for name in _ATTRS[op.type]]
    attrs = [f"{attr:.3g}" if isinstance(attr, float) else attr for attr in attrs]
    return [
        op.name,
        op.type,
        attrs,
        [x.name for x in op.inputs if x.op.type not in ("Const", "Fill")],
        op.outputs[0].shape.as_list(),
    ]


def network(module, name, defaults, size, **settings):
    def probe(tf):
        library, graph = getattr(nets(tf), module), tf.get_default_graph()
        with tf.contrib.slim.arg_scope(getattr(library, defaults)()):
            output, end_points = getattr(library, name)(
                tf.placeholder(tf.float32, [1, size, size, 3]), **settings
            )
        ops = graph.get_operations()
        scales = [
            op for op in ops if "Initializer" in op.name and op.name.endswith(("stddev", "max", "Const"))
        ]
        scales = [
            op
            for op in scales
            if (op.outputs[0].dtype.is_floating and "biases" in op.name) or "weights" in op.name
        ]
        return {
            "output": [output.name, output.shape.as_list()],
            "variables": digest([[v.name, v.shape.as_list(), v.trainable] for v in tf.global_variables()]),
            "end points": digest([[key, tensor.name] for key, tensor in end_points.items()]),
            "wiring": digest([wiring(op) for op in ops if op.type in _ATTRS]),
            "scales": digest(
                [[op.name, f"{tf.get_static_value(op.outputs[0]).flat[0]:.4g}"] for op in scales]
            ),
            "collections": [
                len(tf.get_collection(key))
                for key in ("model_variables", "regularization_losses", "update_ops", "moving_vars")
            ],
        }

    cases.probe(probe, f"{name} {sorted(settings)}" if settings else name, compiled=False)


network("alexnet", "alexnet_v2", "alexnet_v2_arg_scope", 224)
network("overfeat", "overfeat", "overfeat_arg_scope", 231, spatial_squeeze=False)
for name in ("vgg_a", "vgg_16", "vgg_19"):
    network("vgg", name, "vgg_arg_scope", 224)
network("resnet_v1", "resnet_v1_50", "resnet_arg_scope", 64, num_classes=5)
network("resnet_v1", "resnet_v1_101", "resnet_arg_scope", 64, is_training=False)
network("resnet_v2", "resnet_v2_152", "resnet_arg_scope", 64, is_training=False, num_classes=5)
network("resnet_v2", "resnet_v2_200", "resnet_arg_scope", 64, is_training=False, global_pool=False)
network("inception", "inception_v1", "inception_v1_arg_scope", 224, is_training=False)
network("inception", "inception_v2", "inception_v2_arg_scope", 224, is_training=False)
network("inception", "inception_v3", "inception_v3_arg_scope", 299)
network("inception", "inception_v3", "inception_v3_arg_scope", 160, is_training=False, depth_multiplier=0.3)
network(
    "inception",
    "inception_v2_base",
    "inception_v2_arg_scope",
    64,
    final_endpoint="Mixed_3b",
    depth_multiplier=0.2,
)


def small_resnet(version, **settings):
    def build(tf, images):
        library = getattr(nets(tf), version)
        block = getattr(library, f"{version}_block")
        blocks = [block("first", 1, 1, 2), block("second", 1, 1, 2), block("third", 2, 1, 1)]
        with tf.contrib.slim.arg_scope(library.resnet_arg_scope()):
            output = getattr(library, version)(images, blocks, 3, False, **settings)[0]
        tf.get_default_graph().clear_collection(f"{version}/_end_points")
        return output

    adder(cases)(f"small {version}", build, (2, 9, 9, 2), tolerance=1e-3)


small_resnet("resnet_v1", include_root_block=False, output_stride=2, global_pool=False)
small_resnet("resnet_v2")


@cases.probe(compiled=False)
def mistakes(tf):
    images = tf.zeros([1, 32, 32, 3])
    return [
        raised(nets(tf).resnet_v1.resnet_v1_50, images, output_stride=6),
        raised(nets(tf).inception.inception_v3, images, depth_multiplier=0),
    ]
