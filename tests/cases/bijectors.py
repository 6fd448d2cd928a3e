"""Each bijector's two directions, their Jacobians and their event shapes."""

import numpy as np

from tests.cases.distributions import LOWER, SCALE, UNIT, VECTORS
from tests.harness import Cases, normal, raised, static_shape, uniform

cases = Cases()
POSITIVE, TRIANGLES = uniform(2, 3), np.stack([LOWER, LOWER * 2])


def check(name, make, x=VECTORS, rank=1, compiled=False):
    @cases.probe(name=name, tolerance=2e-4, compiled=compiled)
    def observe(tf):
        bijector = make(tf.contrib.distributions.bijectors)
        image = bijector.forward(tf.constant(x))
        # Not the tensor that the bijector remembers.
        y, event = tf.identity(image), x.shape[x.ndim - rank :]
        least = [bijector.forward_min_event_ndims, bijector.inverse_min_event_ndims]
        other = bijector.forward_event_shape(tf.TensorShape(event))
        values = [
            y,
            bijector.inverse(y),
            [bijector.forward_log_det_jacobian(tf.constant(x), ndims) for ndims in (least[0], rank)],
            bijector.inverse_log_det_jacobian(y, other.ndims),
            bijector.inverse_event_shape_tensor(bijector.forward_event_shape_tensor(event)),
        ]
        variables, sess = tf.trainable_variables(), tf.Session()
        sess.run(tf.global_variables_initializer())
        for variable in variables:
            value = uniform(*variable.shape.as_list(), seed=variable.name)
            sess.run(variable.assign(variable.constraint(value - 0.2) if variable.constraint else value))
        events = [other.as_list(), bijector.inverse_event_shape(other).as_list()]
        facts = [bijector.name, bijector.is_constant_jacobian, least, events, [v.name for v in variables]]
        return sess.run(values), facts, static_shape(y)


check("identity", lambda b: b.Identity())
check("exp", lambda b: b.Exp())
check("power", lambda b: b.PowerTransform(0.3), POSITIVE)
check("sigmoid", lambda b: b.Sigmoid())
check("softplus", lambda b: b.Softplus(SCALE))
check("softsign", lambda b: b.Softsign())
check("square", lambda b: b.Square(), POSITIVE)
check("gumbel", lambda b: b.Gumbel(UNIT, SCALE + 1))
check("kumaraswamy", lambda b: b.Kumaraswamy(UNIT + 1, SCALE), POSITIVE)
check("sinh_arcsinh", lambda b: b.SinhArcsinh(UNIT, SCALE))
check("affine_scalar", lambda b: b.AffineScalar(UNIT, -2.0), rank=2)
check("shift", lambda b: b.Affine(UNIT))
check("multiplier", lambda b: b.Affine(UNIT, 2.0), rank=2)
check("diagonal", lambda b: b.Affine(None, 2.0, POSITIVE))
check("triangle", lambda b: b.Affine(UNIT, 0.5, UNIT, LOWER))
check("low_rank", lambda b: b.Affine(None, None, UNIT + 1, None, VECTORS.T, [0.5, 2.0]))
check("only_low_rank", lambda b: b.Affine(scale_identity_multiplier=2.0, scale_perturb_factor=VECTORS.T))
check("permute", lambda b: b.Permute([2, 0, 1]))
check("softmax", lambda b: b.SoftmaxCentered())
check("ordered", lambda b: b.Ordered(), np.sort(VECTORS))
check("fill_triangular", lambda b: b.FillTriangular(upper=True))
check("scale_tril", lambda b: b.ScaleTriL(), compiled=True)
check("outer_product", lambda b: b.CholeskyOuterProduct(), TRIANGLES, 2)
check("inverse_tril", lambda b: b.MatrixInverseTriL(), TRIANGLES, 2)
check("chain", lambda b: b.Chain([b.Exp(), b.Permute([1, 2, 0]), b.Invert(b.Softplus())]), POSITIVE)
check("empty_chain", lambda b: b.Chain())
check("real_nvp", lambda b: b.RealNVP(1, b.real_nvp_default_template([4])))
check("nice", lambda b: b.RealNVP(2, b.real_nvp_default_template([4], shift_only=True), True))
check(
    "masked_flow",
    lambda b: b.Invert(b.MaskedAutoregressiveFlow(b.masked_autoregressive_default_template([7, 6]))),
    POSITIVE / 4,
)
check(
    "unrolled_flow",
    lambda b: b.Invert(
        b.MaskedAutoregressiveFlow(b.masked_autoregressive_default_template([6]), unroll_loop=True)
    ),
    POSITIVE / 4,
)
check("batch_norm", lambda b: b.BatchNormalization(training=False))
check("batch_norm_training", lambda b: b.BatchNormalization())


@cases.probe(compiled=False)
def own_bijectors(tf):
    d = tf.contrib.distributions

    class Stretch(d.bijectors.ConditionalBijector):
        def __init__(self):
            super().__init__(forward_min_event_ndims=0, is_constant_jacobian=True)

        def _forward(self, x, by):
            return x * by

        def _inverse(self, y, by):
            return y / by

        def _forward_log_det_jacobian(self, x, by):
            return tf.log(by)

        def _inverse_log_det_jacobian(self, y, by):
            return -tf.log(by)

    stretched = d.ConditionalTransformedDistribution(d.Normal(0.0, 1.0), Stretch(), event_shape=[3])
    inline = d.bijectors.Inline(tf.exp, forward_log_det_jacobian_fn=tf.identity, forward_min_event_ndims=0)
    x = tf.constant(VECTORS)
    values = [
        stretched.log_prob(x, bijector_kwargs={"by": 2.0}),
        stretched.sample(2, seed=1, bijector_kwargs={"by": 3.0}),
        inline.inverse_log_det_jacobian(inline.forward(x), 1),
    ]
    faults = [
        raised(inline.inverse, UNIT),
        raised(d.bijectors.Permute([1, 0]).forward_log_det_jacobian, UNIT[:2], 0),
        raised(d.bijectors.Permute, [0, 0]),
        raised(d.TransformedDistribution, d.Normal(UNIT, 1.0), batch_shape=[2]),
    ]
    return tf.Session().run(values), inline.inverse(inline.forward(x)) is x, Stretch().name, faults


@cases.probe(compiled=False)
def reshape(tf):
    bijector = tf.contrib.distributions.bijectors.Reshape([3, 2], [6])
    y = bijector.forward(normal(2, 6))
    values = [
        y,
        bijector.inverse(y * 2),
        bijector.inverse_log_det_jacobian(y, 0),
        bijector.forward_event_shape_tensor([6]),
    ]
    return tf.Session().run(values), bijector.inverse_event_shape(y.shape).as_list()
