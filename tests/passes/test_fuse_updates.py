import re

import stillflow as tf
from tests.harness import normal
from tests.passes.graphs import needs_kernels


@needs_kernels
def test_a_large_update_of_several_variables_is_one_call(watch):
    small, large, plain = (tf.Variable(normal(size)) for size in (3, 40, 40))
    steps = [tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(small * small) + large * large)]
    steps.append(tf.train.GradientDescentOptimizer(0.1).minimize(plain * plain))
    after = watch("fuse_updates", steps).after
    assert sorted(re.findall(r"= (\w*Apply\w+)\(", after)) == [
        "ApplyAdam",
        "ApplyGradientDescent",
        "FusedApplyAdam",
    ]
