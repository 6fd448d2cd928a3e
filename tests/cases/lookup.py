import os
import tempfile

from tests.cases._records import outcome
from tests.harness import Cases, raised

cases = Cases()


def _from_file(tf, content, build):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "词 [1].txt")
        with open(path, "wb") as file:
            file.write(content)
        return outcome(tf, lambda: build(path))


def _both_ways(tf, path, **options):
    ids = tf.contrib.lookup.index_table_from_file(path, 3, **options)
    words = tf.contrib.lookup.index_to_string_table_from_file(path, **options)
    found = ids.lookup(tf.constant([["a", "b"], [" c", "other"]]))
    return found, words.lookup(found), ids.size(), words.size()


@cases.probe
def vocabulary_files(tf):
    contents = [
        b"a\nb\n c\n",
        b"a\r\nb\rx\r\n c",
        b"\xef\xbb\xbfa\nb",
        b"a\n\nb\n",
        b"a\na\nb\nc\n",
        b"",
    ]
    return [
        _from_file(tf, content, lambda path, size=size: _both_ways(tf, path, vocab_size=size))
        for content in contents
        for size in (None, 2, 4)
    ]


@cases.probe
def columns_of_files(tf):
    def build(path):
        entries = tf.lookup.TextFileInitializer(path, tf.string, 2, tf.float32, 0, delimiter=",")
        return tf.lookup.StaticHashTable(entries, -1.0).lookup(tf.constant(["a", "b", "z"]))

    def numbers(path):
        return tf.contrib.lookup.index_table_from_file(path, 2, key_dtype=tf.int32).lookup(
            tf.constant([7, 8])
        )

    contents = [b"1.5,,a\n2,x,b,y\n", b"1,,a\n2,b\n", b"one,,a\n"]
    return [_from_file(tf, content, build) for content in contents], _from_file(tf, b"5\n7\n", numbers)


@cases.probe
def vocabulary_lists(tf):
    lookup = tf.contrib.lookup

    def words():
        return tf.SparseTensor([[0, 1], [1, 0], [1, 1]], ["b", "x", "y"], [2, 2])

    def entries():
        return tf.lookup.KeyValueTensorInitializer(["a", "b"], [4, 5], value_dtype=tf.int64)

    builds = [
        lambda: lookup.index_table_from_tensor(["a", "b"], default_value=9).lookup(words()),
        lambda: lookup.index_table_from_tensor(
            ["a", "b"], 99, hasher_spec=lookup.StrongHashSpec((1, 2))
        ).lookup(words()),
        lambda: lookup.index_table_from_tensor([5, 7], 9, dtype=tf.int32).lookup(tf.constant([7, 8])),
        lambda: lookup.IdTableWithHashBuckets(None, 99, lookup.HasherSpec("legacy", None)).lookup(words()),
        lambda: tf.lookup.StaticVocabularyTable(entries(), 50).lookup(words()),
        lambda: lookup.index_to_string(tf.constant([1, 2], tf.int64), ["a", "b"]),
        lambda: lookup.string_to_index(tf.constant("b"), ["a", "b"]),
        lambda: lookup.index_table_from_tensor([5, 7]),
        lambda: lookup.index_table_from_tensor(["a", "a"]).size(),
        lambda: lookup.index_table_from_tensor(["a"], -1),
        lambda: lookup.index_to_string_table_from_tensor(["a"]).lookup(tf.constant([0])),
        lambda: lookup.index_table_from_file("no such file").size(),
    ]
    return [outcome(tf, build) for build in builds]


@cases.probe
def initializing(tf):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), -1, name="ids")
    found = table.lookup(tf.constant(["a", "b"]))
    with tf.Session() as sess:
        before = raised(sess.run, found), sess.run(table.size())
        sess.run(table.initializer)
        sess.run(tf.tables_initializer())
        return before, sess.run([found, table.export()]), found.name, table.name


@cases.probe
def collections(tf):
    tf.contrib.lookup.index_table_from_file("words.txt")
    tf.contrib.lookup.index_to_string_table_from_tensor(["a"], name="back")
    keys = tf.GraphKeys.TABLE_INITIALIZERS, tf.GraphKeys.ASSET_FILEPATHS
    return [[x.name for x in tf.get_collection(key)] for key in keys]


def _changed_and_restored(tf, table, keys, values):
    keys, values = tf.constant(keys, table.key_dtype), tf.constant(values, table.value_dtype)
    state, saver = [table.lookup(keys), table.size()], tf.train.Saver()
    with tempfile.TemporaryDirectory() as folder, tf.Session() as sess:
        sess.run(table.insert(keys[1:], values[1:]))
        path = saver.save(sess, folder + "/model", write_meta_graph=False)
        sess.run(table.remove(keys[-1:]))
        sess.run(table.insert(keys[:1], values[:1]))
        changed = sess.run(state)
        saver.restore(sess, path)
        misfit = raised(sess.run, table.insert(keys, values[:1]))
        return changed, sess.run(state), tf.train.list_variables(path), misfit


@cases.probe
def mutable_scalars(tf):
    table = tf.contrib.lookup.MutableHashTable(tf.int64, tf.string, "?", name="names")
    return _changed_and_restored(tf, table, [3, -4, 5], ["a", "b", "c"])


@cases.probe
def mutable_vectors(tf):
    table = tf.contrib.lookup.MutableHashTable(tf.string, tf.float32, [0.0, -1.0])
    return _changed_and_restored(tf, table, ["a", "b", "c"], [[1, 2], [3, 4], [5, 6]])


@cases.probe
def dense_vectors(tf):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, [9.0], [0, 0], [-1, -1], 4)
    return _changed_and_restored(tf, table, [[1, 2], [3, 4], [0, 1]], [[1], [2], [3]])


@cases.probe
def dense_buckets(tf):
    def exported(keys, empty, deleted, count):
        dtype = tf.string if empty == "" else tf.int64
        table = tf.contrib.lookup.MutableDenseHashTable(dtype, tf.int64, -1, empty, deleted, count)
        with tf.control_dependencies(
            [table.insert(tf.constant(keys, dtype), tf.range(len(keys), dtype=tf.int64))]
        ):
            return [tf.placeholder_with_default(x, None) for x in table.export()]

    tables = [
        ([1, 9, 17, 3, -5], 0, -1, 4),
        (["a", "b", "longer words"], "", "$", 8),
        ([[1, 2], [3, 4], [2, 1]], [0, 0], [-1, -1], 8),
        ([0], 0, -1, 8),
        ([1], 0, -1, 6),
        ([1], 0, 0, 8),
    ]
    return [outcome(tf, lambda x=x: exported(*x)) for x in tables]


@cases.probe
def reference_handles(tf):
    ops = tf.raw_ops
    fixed = ops.HashTable(key_dtype=tf.string, value_dtype=tf.int32)
    changing = ops.MutableHashTable(key_dtype=tf.string, value_dtype=tf.int32)
    with tf.Session() as sess:
        sess.run(ops.InitializeTable(table_handle=fixed, keys=["a", "b"], values=[1, 2]))
        sess.run(ops.LookupTableInsert(table_handle=changing, keys=["b"], values=[7]))
        return [
            sess.run(
                [
                    ops.LookupTableFind(table_handle=x, keys=["a", "b"], default_value=0),
                    ops.LookupTableSize(table_handle=x),
                ]
            )
            for x in (fixed, changing)
        ]


@cases.probe(compiled=False)
def a_dense_table_keeps_its_buckets(tf):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, -1, -2, initial_num_buckets=4)
    keys, counts = tf.range(7, dtype=tf.int64), []
    with tf.Session() as sess:
        for step in (table.insert(keys[:3], keys[:3]), table.insert(keys, keys), table.remove(keys)):
            sess.run(step)
            counts.append(len(sess.run(table.export()[0])))
    return counts


@cases.probe(compiled=False)
def shapes_that_cannot_fill_a_table(tf):
    pairs = tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2, 3])
    files = tf.lookup.TextFileInitializer(tf.constant(["a", "b"]), tf.string, -2, tf.int64, -1)
    return [raised(tf.lookup.StaticHashTable, initializer, -1) for initializer in (pairs, files)]
