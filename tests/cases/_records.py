"""Small serialized records, and a way to observe what a graph makes of them."""

from tests.harness import static_shape


def feature(tf, values):
    """A list is typed by its first value; a type's name gives an empty list, and None no list at all."""
    if values is None:
        return tf.train.Feature()
    if isinstance(values, str):
        return tf.train.Feature(**{values + "_list": {"value": []}})
    kind = {int: "int64", float: "float", bytes: "bytes"}[type(values[0])]
    return tf.train.Feature(**{kind + "_list": {"value": values}})


def example(tf, **lists):
    features = {key.replace("__", "/"): feature(tf, values) for key, values in lists.items()}
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def sequence_example(tf, context, **lists):
    record = tf.train.SequenceExample()
    record.context.CopyFrom(tf.train.Example.FromString(example(tf, **context)).features)
    for key, steps in lists.items():
        record.feature_lists.feature_list[key].feature.extend([feature(tf, values) for values in steps])
    return record.SerializeToString()


def outcome(tf, build):
    """The static shapes and values of what `build` makes, or the class of the error on the way."""
    with tf.Graph().as_default(), tf.Session() as sess:
        try:
            built = build()
            sess.run(tf.tables_initializer())
            values = sess.run(built)
        except (TypeError, ValueError, tf.errors.OpError) as error:
            return type(error).__name__
        dense = [x for x in tf.nest.flatten(built) if isinstance(x, tf.Tensor)]
        return {"shapes": [static_shape(x) for x in dense], "values": values}
