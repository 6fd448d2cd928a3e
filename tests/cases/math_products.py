"""Matrix products, contractions, norms and clipping."""

import itertools

import numpy as np

from tests.cases._complex import in_parts
from tests.harness import Cases, integers, normal, raised

cases = Cases()
X, SQUARE, CUBE = normal(2, 3), normal(3, 3), normal(4, 2, 3)
COMPLEX = normal(2, 2) + 1j * normal(2, 2, seed=1)


def every_flip(kind):
    pairs = list(itertools.product([False, True], repeat=2))
    return lambda tf, a, b: [tf.matmul(a, b, **{kind + "_a": x, kind + "_b": y}) for x, y in pairs]


def matmul(tf, a, b):
    return tf.matmul(a, b)


cases.op("transposed", every_flip("transpose"), SQUARE, SQUARE.T + 1, grad=2)
cases.op("adjoint", in_parts(every_flip("adjoint")), COMPLEX, COMPLEX * 2j + 1, grad=1)
cases.op(
    "batch_transposed",
    in_parts(every_flip("transpose")),
    COMPLEX[None],
    np.stack([COMPLEX, COMPLEX + 1]),
    grad=1,
)
cases.op("batch_by_matrix", matmul, CUBE, normal(3, 5), grad=2)
cases.op("batches_broadcast", matmul, normal(2, 1, 2, 3), normal(3, 3, 1), grad=1)
cases.op("empty_sum", matmul, normal(2, 0), normal(0, 3), grad=1)
cases.op("integers", matmul, integers(2, 3), integers(3, 2))
cases.op("half", matmul, X.astype("float16"), SQUARE.astype("float16"))
cases.op("sizes_clash", matmul, X, X)
cases.op("vector", matmul, X, normal(3))
cases.op("sparse_hint", lambda tf, a, b: tf.matmul(a, b, a_is_sparse=True), X, SQUARE, grad=1)
cases.op("matvec", lambda tf, a, b: tf.linalg.matvec(a, b), CUBE, normal(3), grad=1)
cases.op("cross", lambda tf, a, b: tf.cross(a, b), X, X[::-1] + 1, grad=1)
cases.op("trace", lambda tf, x: tf.trace(x), normal(2, 3, 3), grad=1)

cases.op("tensordot_count", lambda tf, a, b: [tf.tensordot(a, b, n) for n in (0, 2)], CUBE, X, grad=1)
cases.op("tensordot_pairs", lambda tf, a, b: tf.tensordot(a, b, [[-1, 1], [1, 0]]), CUBE, X, grad=1)
cases.op("tensordot_to_scalar", lambda tf, a: tf.tensordot(a, a, [0, 0]), normal(3))
cases.op("tensordot_fed_axes", lambda tf, a, axes: tf.tensordot(a, a, axes), X, np.int32([[1], [1]]))
cases.op("tensordot_unpaired", lambda tf, a: tf.tensordot(a, a, [[0, 1], [0]]), X)


def einsum(equation, inputs):
    def build(tf, *operands):
        for operand, value in zip(operands, inputs):
            operand.set_shape([None] * value.ndim)
        return tf.einsum(equation, *operands)

    return build


cases.op("einsum_unknown_rank", lambda tf, x: tf.einsum("bij->ji", x), CUBE, same_graph=False)
for equation, inputs in {
    "ij,kj->ik": (X, SQUARE),
    "bij,bkj->kbi": (CUBE, CUBE + 1),
    "bij,j->bi": (CUBE, normal(3)),
    "ij,k": (X, normal(2)),
    "ij,ij->": (X, X + 1),
    "...j,jk->...k": (CUBE, SQUARE),
    "ij,jk,lk->il": (X, SQUARE, X + 1),
    "ij,jk,ik->i": (X, SQUARE, X - 1),
    "bij->ji": (CUBE,),
    "ii": (SQUARE,),
    "ij->k": (X,),
    "ij,jk": (X, X),
}.items():
    cases.op("einsum " + equation, einsum(equation, inputs), *inputs, grad=1, same_graph=False)

cases.op("vector_norms", lambda tf, x: [tf.norm(x, p, 1) for p in ("euclidean", 1, 3, np.inf)], X, grad=1)
cases.op("matrix_norms", lambda tf, x: [tf.norm(x, p, [-2, -1], True) for p in ("fro", 1, np.inf)], CUBE)
cases.op("norm_of_everything", lambda tf, x: [tf.norm(x), *tf.linalg.normalize(x)], COMPLEX)
cases.op("unknown_norm", lambda tf, x: tf.norm(x, "fro"), X)

cases.op(
    "clip_by_value", lambda tf, x, low: tf.clip_by_value(x, low, 0.5), X, np.float32([-1, 0, 0.2]), grad=1
)
cases.op("clip_nan", lambda tf, x: tf.clip_by_value(x, 0, 1), np.float32([np.nan, 2]))
cases.op("clip_by_norm", lambda tf, x: [tf.clip_by_norm(x, 1), tf.clip_by_norm(x, 2.0, [1])], X, grad=1)
cases.op("clip_zero_by_norm", lambda tf, x: tf.clip_by_norm(x, 1.0), X * 0, grad=1)
cases.op("clip_by_average_norm", lambda tf, x: tf.clip_by_average_norm(x, 0.1), X, grad=1)
cases.op("clip_by_global_norm", lambda tf, *xs: tf.clip_by_global_norm(xs, 1.5), X, normal(4), grad=1)
cases.op("infinite_global_norm", lambda tf, x: tf.clip_by_global_norm([x], 1.0), np.float32([1, np.inf]))


@cases.probe
def slices_stay_sparse(tf):
    slices = tf.IndexedSlices(tf.constant(X), tf.constant([3, 0]), tf.constant([4, 3]))
    (clipped, missing, dense), norm = tf.clip_by_global_norm([slices, None, SQUARE], 1.0)
    results = [clipped, tf.clip_by_value(slices, 0, 1), tf.clip_by_norm(slices, 1), tf.scalar_mul(2, slices)]
    results.append(tf.cast(slices, tf.float64))
    with tf.Session() as sess:
        return missing, [x.name for x in results], sess.run([results, dense, norm])


@cases.probe
def misuse(tf):
    x = tf.constant(X)
    return [
        raised(tf.global_norm, x),
        raised(tf.clip_by_value, x[0], x, 1),
        raised(tf.scalar_mul, [1.0], x),
        raised(tf.matmul, x, x, transpose_a=True, adjoint_a=True),
        raised(tf.add_n, []),
        raised(tf.truediv, x, 2),
    ]


@cases.probe(compiled=False)
def einsum_op_without_a_place_for_the_batch(tf):
    def attempt(equation):
        tf.Session().run(tf.raw_ops.Einsum(inputs=[CUBE, SQUARE], equation=equation))

    return [raised(attempt, equation) is None for equation in ("...ij,jk->ik", "...ij,jk->...ik")]
