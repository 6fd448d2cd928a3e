from tests.harness import Cases, normal, raised

cases = Cases()


def _follows(tf, make):
    step = tf.Variable(4, False, name="step")
    weights = [tf.Variable(normal(2), name=f"w{i}", use_resource=bool(i)) for i in range(2)]
    wide = tf.Variable(normal(2, dtype="float64"), name="wide")
    fed = tf.placeholder(tf.float32, [2], "fed")
    update = make(tf.train.ExponentialMovingAverage, step).apply([*weights, wide, fed])
    change = [weight.assign_add([1.0, 2.0]) for weight in weights]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for seed in range(3):
            sess.run(change)
            sess.run(update, {fed: normal(2, seed=seed)})
        return update.name, sess.run({variable.name: variable for variable in tf.global_variables()})


cases.probe(lambda tf: _follows(tf, lambda average, step: average(0.9)), "plain")
cases.probe(lambda tf: _follows(tf, lambda average, step: average(0.9, step, name="A")), "num_updates")
cases.probe(lambda tf: _follows(tf, lambda average, step: average(0.9, zero_debias=True)), "zero_debias")


@cases.probe
def names(tf):
    average = tf.train.ExponentialMovingAverage(0.9, zero_debias=True)
    with tf.variable_scope("outer"), tf.name_scope("inner"):
        weight, other = tf.get_variable("w", [2]), tf.Variable(1.0, name="other")
        tf.Variable(0, False, name="count")
        before = average.average_name(weight)
        average.apply([weight, tf.identity(weight, "tensor")])
        average.apply([weight])
    return {
        "names": [before, average.average_name(weight), average.average(weight).name, average.average(other)],
        "collection": [variable.name for variable in tf.moving_average_variables()],
        "restored": {key: variable.name for key, variable in average.variables_to_restore().items()},
        "chosen": sorted(average.variables_to_restore([other])),
        "integers": raised(average.apply, [tf.Variable(1)]),
    }


@cases.probe
def as_many_nodes(tf):
    average = tf.train.ExponentialMovingAverage(0.9)
    average.apply([tf.placeholder(tf.float32, [2])])
    after_tensor = tf.get_default_graph().version
    average.apply([tf.Variable(1.0)])
    return after_tensor, tf.get_default_graph().version
