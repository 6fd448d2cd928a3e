"""What public repositories and libraries import from TensorFlow's private modules."""

import contextlib
import io
import tempfile

from tests.harness import Cases, private_module, raised

cases = Cases()


def evaluated(tf, fetches):
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return sess.run(fetches)


@cases.probe(compiled=False)
def defun_makes_a_gradient_dense(tf):
    options = {"python_grad_func": lambda op, dy: tf.convert_to_tensor(dy), "func_name": "dense"}
    dense = private_module(tf, "python.framework.function").Defun(**options)(lambda x: x + 0)
    table = tf.constant([1.0, 2.0, 3.0])
    return evaluated(tf, tf.gradients(tf.gather(dense(table), [2, 2, 0]), table))


@cases.probe(compiled=False)
def streaming_confusion_matrix(tf):
    streaming = private_module(tf, "python.ops.metrics_impl")._streaming_confusion_matrix
    matrix, update = streaming([[0, 2], [2, 2]], [[1, 2], [2, 0]], 3, tf.constant([[1.0, 2], [3, 0]]))
    return matrix.name, evaluated(tf, update)


@cases.probe(compiled=False)
def slots(tf):
    creator, primary = private_module(tf, "python.training.slot_creator"), tf.Variable([1.0, 2.0], name="w")
    made = [creator.create_zeros_slot(primary, "m"), creator.create_slot(primary, tf.ones([2]), "v")]
    return [slot.name for slot in made], evaluated(tf, made)


@cases.probe(compiled=False)
def inspect_checkpoint(tf):
    tool = private_module(tf, "python.tools.inspect_checkpoint")
    variable = tf.Variable([1, 2], name="w")
    with tempfile.TemporaryDirectory() as folder, tf.Session() as sess:
        sess.run(variable.initializer)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            tool.print_tensors_in_checkpoint_file(tf.train.Saver().save(sess, f"{folder}/m"), "", True)
    return printed.getvalue()


@cases.probe(compiled=False)
def scopes_in_names(tf):
    ops = private_module(tf, "python.framework.ops")
    return [
        (ops.strip_name_scope(name, scope), ops.prepend_name_scope(name, scope))
        for name in ("a/b/c", "^a/b", "loc:@a/b:0", "ab/c", "a", "x/a/b", "a//b")
        for scope in ("a", "a/", "", None)
    ]


@cases.probe(compiled=False)
def pure_variable_scope(tf):
    pure = private_module(tf, "python.ops.variable_scope")._pure_variable_scope
    with pure("a") as scope:
        made = tf.get_variable("w", [2])
    with tf.name_scope("b"), pure(scope, reuse=True):
        return made.name, tf.get_variable("w") is made, tf.constant(1).name


@cases.probe(compiled=False)
def fans(tf):
    compute = private_module(tf, "python.ops.init_ops")._compute_fans
    return [[int(fan) for fan in compute(shape)] for shape in ([], [3], [3, 4], [2, 2, 3, 4])]


@cases.probe(compiled=False)
def shallow_structures(tf):
    nest = tf.contrib.framework.nest
    pairs = [(0, [1]), ([0], 1), ([0], [[1, 2]]), ([0, 0], [1]), ([0], (1,)), ({"a": 0}, {"b": 1})]
    return (
        [raised(nest.assert_shallow_structure, *pair) for pair in pairs],
        raised(nest.assert_shallow_structure, [0], (1,), check_types=False),
        sorted(nest.flatten_dict_items({(1, (2, 3)): ("a", ("b", "c")), 4: ["d"]}).items()),
        [raised(nest.flatten_dict_items, given) for given in ({(1, 2): (1,)}, {(1, 2): (1, 2), 1: 3})],
    )
