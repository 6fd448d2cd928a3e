"""What a Saver and an object-based checkpoint keep of things other than variables."""

import numpy as np

from tests.cases._pipelines import in_scratch_folder
from tests.harness import Cases, raised

cases = Cases()


def keys_in(tf, path):
    return [name for name, _ in tf.train.list_variables(path) if not name.endswith("JSON")]


def counts(tf, **options):
    return tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1, name="counts", **options)


def put(table, words):
    return table.insert(words, np.arange(len(words)))


@cases.probe
def a_saver_takes_tables(tf):
    with tf.variable_scope("outer"):
        table = counts(tf, checkpoint=False)
    dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, -1, -2, 8, name="rows")
    saver, words = tf.train.Saver([table, dense]), tf.constant(["a", "b", "c"])
    with in_scratch_folder():
        with tf.Session() as sess:
            sess.run([put(table, ["a", "b"]), put(dense, np.array([7, 9]))])
            path = saver.save(sess, "./m")
        with tf.Session() as sess:
            sess.run(put(table, ["c"]))
            saver.restore(sess, path)
            return keys_in(tf, path), sess.run([table.lookup(words), dense.lookup(np.array([9, 8]))])


def translator(tf):
    layer = tf.keras.layers.Layer()
    layer.table = counts(tf)
    layer.fixed = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["x"], [5]), 0)
    return layer


@cases.probe
def an_object_checkpoint_holds_tables(tf):
    first, second, loose = translator(tf), translator(tf), counts(tf, checkpoint=False)
    words = tf.constant(["a", "b", "c"])
    with in_scratch_folder():
        with tf.Session() as sess:
            sess.run([put(first.table, ["b", "a"]), put(loose, ["c"])])
            path = tf.train.Checkpoint(layer=first, other=loose).write("./m", sess)
        with tf.Session() as sess:
            sess.run(put(second.table, ["c"]))
            status = tf.train.Checkpoint(layer=second).restore(path)
            status.initialize_or_restore(sess)
            found = sess.run([second.table.lookup(words), second.fixed.size(), loose.size()])
            tf.train.Checkpoint(layer=second).restore(None).initialize_or_restore(sess)
            found.append(sess.run(second.fixed.size()))
            lacking = tf.train.Checkpoint(layer=second, more=counts(tf)).restore(path)
            errors = [raised(status.assert_consumed), raised(lacking.assert_existing_objects_matched)]
            return keys_in(tf, path), found, errors


@cases.probe
def an_object_checkpoint_holds_modules_and_templates(tf):
    def make(value):
        def variable(name):
            return tf.get_variable(name, initializer=value, use_resource=True)

        def outer():
            return variable("part/w") + tf.make_template("inner", lambda: variable("b"))()

        module = tf.Module()
        module.scales = [tf.Variable(value, use_resource=True)]
        module.template = tf.make_template("outer", outer)
        return tf.train.Checkpoint(module=module), module.template() * module.scales[0]

    (saved, _), (restored, result) = make(3.0), make(0.0)
    with in_scratch_folder(), tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        path = saved.write("./m", sess)
        restored.restore(path).run_restore_ops(sess)
        return keys_in(tf, path), sess.run(result)


@cases.probe
def a_savers_checkpoint_must_have_every_object(tf):
    saved, other = (tf.Variable(1.0, name=name, use_resource=True) for name in ("saved", "other"))
    objects = tf.train.Checkpoint(saved=saved, table=counts(tf))
    saver = tf.train.Saver([saved, objects.table, objects.save_counter])
    with in_scratch_folder(), tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), objects.save_counter.initializer])
        path = saver.save(sess, "./m")
        sess.run([saved.assign(2.0), put(objects.table, ["a"])])
        objects.restore(path).run_restore_ops(sess)
        error = raised(tf.train.Checkpoint(saved=saved, other=other).restore(path).run_restore_ops, sess)
        return sess.run([saved, objects.table.size()]), error


@cases.probe
def a_saveable_has_one_name(tf):
    counts(tf)
    (saveable,) = tf.get_collection(tf.GraphKeys.SAVEABLE_OBJECTS)
    return [raised(tf.train.Saver, given) for given in ([saveable] * 2, {"a": saveable, "b": saveable})]
