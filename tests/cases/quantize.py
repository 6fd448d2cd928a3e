"""Where `contrib.quantize` puts its quantizers, what it calls their variables, and what they compute."""

import numpy as np

from tests.cases._quantizable import MODELS
from tests.harness import Cases, normal, raised, uniform

cases = Cases()
IMAGES = normal(3, 4, 4, 2)


def started(tf, own):
    """A session in which the model's `own` variables have values that depend on their names alone."""
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    for variable in own:
        low = 0.5 if "variance" in variable.name or "gamma" in variable.name else -0.7
        variable.load(uniform(*variable.shape.as_list(), low=low, high=0.9, seed=variable.name), sess)
    return sess


def check(name, model, training, steps=1, compiled=False, **options):
    # With 16 bits, a value that rounds to the next level on one side is still within the tolerance.
    options = dict({"weight_bits": 16, "activation_bits": 16}, **options)

    @cases.probe(name=name, tolerance=2e-3, compiled=compiled)
    def observe(tf):
        output = MODELS[model](tf, tf.constant(IMAGES), training)
        own, sample = tf.global_variables(), tf.reshape(output, [-1])[:12]
        quantize = tf.contrib.quantize
        rewrite = (
            quantize.experimental_create_training_graph
            if training
            else quantize.experimental_create_eval_graph
        )
        rewrite(**options)
        added = sorted(tf.global_variables()[len(own) :], key=lambda x: x.name)
        sess = started(tf, own)
        values = [sess.run(sample) for _ in range(steps)]
        bounds = [x for x in added if x.op.name.endswith(("/min", "/max"))]
        return [x.op.name for x in added], values, np.float32(sess.run(bounds))


for model in MODELS:
    check(f"{model}, evaluation", model, False)
    check(f"{model}, training", model, True, compiled=model == "resources")
check("few bits", "bare_products", True, weight_bits=3, activation_bits=4, symmetric=True)
check("delayed", "arithmetic", True, steps=3, quant_delay=3, weight_bits=2)
check("one scope", "residual", False, scope="after")


@cases.probe(tolerance=5e-3, compiled=False)
def batch_statistics_freeze(tf):
    output = MODELS["resources"](tf, tf.constant(IMAGES), True)
    own, loss = tf.global_variables(), tf.reduce_sum(tf.sin(output))
    tf.contrib.quantize.experimental_create_training_graph(quant_delay=100, freeze_bn_delay=3)
    slopes = tf.gradients(loss, tf.trainable_variables())
    sess, seen = started(tf, own), []
    for _ in range(2):
        # Apart from the updates, which would race with what reads the averages.
        seen.append(sess.run([loss, slopes]))
        sess.run(tf.get_collection("update_ops"))
        seen.append(sess.run([x for x in own if "moving" in x.name]))
    return seen


@cases.probe(compiled=False)
def rewriting_again(tf):
    loss = tf.reduce_sum(MODELS["folded"](tf, tf.constant(IMAGES), False) * 2)
    tf.contrib.quantize.create_eval_graph()
    once = len(tf.global_variables())
    tf.contrib.quantize.create_eval_graph(tf.get_default_graph())
    added = len(tf.global_variables()) - once
    tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    return added, raised(tf.contrib.quantize.create_training_graph)
