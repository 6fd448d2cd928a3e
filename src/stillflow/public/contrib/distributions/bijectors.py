"""`tf.contrib.distributions.bijectors`."""

from stillflow.frameworks.distributions.bijectors.affine import Affine, AffineLinearOperator, AffineScalar
from stillflow.frameworks.distributions.bijectors.bijector import Bijector, ConditionalBijector
from stillflow.frameworks.distributions.bijectors.combining import Chain, Inline, Invert
from stillflow.frameworks.distributions.bijectors.elementwise import (
    AbsoluteValue,
    Exp,
    Gumbel,
    Identity,
    Kumaraswamy,
    PowerTransform,
    Sigmoid,
    SinhArcsinh,
    Softplus,
    Softsign,
    Square,
)
from stillflow.frameworks.distributions.bijectors.flows import (
    BatchNormalization,
    MaskedAutoregressiveFlow,
    RealNVP,
    masked_autoregressive_default_template,
    masked_dense,
    real_nvp_default_template,
)
from stillflow.frameworks.distributions.bijectors.triangles import (
    CholeskyOuterProduct,
    FillTriangular,
    MatrixInverseTriL,
    ScaleTriL,
    TransformDiagonal,
)
from stillflow.frameworks.distributions.bijectors.vectors import Ordered, Permute, Reshape, SoftmaxCentered
