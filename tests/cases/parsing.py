import functools
import gzip
import os
import tempfile
import zlib

import numpy as np

from tests.cases._records import example, outcome, sequence_example
from tests.harness import Cases, normal, raised

cases = Cases()


def strings(*items):
    return np.array(items, object)


def _records(tf):
    return [
        example(tf, n=[1], f=[0.5, 2.0], s=[b"a\0"], v=[1, 2, 3, 4], i=[3, 0], j=[1, 1], w=[1.5, 2.5]),
        example(tf, n=[-(2**40)], s=[b""], v="int64", f=None, long=list(range(100))),
        example(tf, n=[0], f=[1.0, 3.0], s=[b"c"], v=[5, 6], i=[2], j=[0], w=[7.0], t=[b"x", b"y"]),
    ]


def _features(tf):
    return {
        "n": tf.FixedLenFeature([], tf.int64),
        "f": tf.FixedLenFeature([2, 1], tf.float32, [8, 9]),
        "s": tf.FixedLenFeature([1], tf.string),
        "a/b c": tf.FixedLenFeature([], tf.string, "none"),
        "v": tf.FixedLenSequenceFeature([2], tf.int64, True, -1),
        "t": tf.FixedLenSequenceFeature([], tf.string, True),
        "long": tf.FixedLenFeature([100], tf.int64, [7] * 100),
        "w": tf.VarLenFeature(tf.float32),
        "absent": tf.VarLenFeature(tf.string),
        "row": tf.SparseFeature("i", "w", tf.float32, 5),
        "grid": tf.SparseFeature(["j", "i"], "w", tf.float32, [2, 5]),
    }


def _each_feature(tf, parse):
    return {
        key: outcome(tf, functools.partial(parse, {key: feature})) for key, feature in _features(tf).items()
    }


@cases.probe
def batches(tf):
    batches = _records(tf), np.zeros(0, object)
    return [_each_feature(tf, lambda x, records=records: tf.parse_example(records, x)) for records in batches]


@cases.probe
def single_records(tf):
    return [_each_feature(tf, lambda x, one=one: tf.parse_single_example(one, x)) for one in _records(tf)]


@cases.probe
def output_names(tf):
    features = {key: x for key, x in _features(tf).items() if key in ("n", "f", "v")}
    one, many = tf.placeholder(tf.string, []), tf.placeholder(tf.string, [None])
    parsed = [tf.parse_example(many, features), tf.parse_single_example(one, features, name="p")]
    return [{key: x.name for key, x in tensors.items()} for tensors in parsed]


@cases.probe
def later_records_override_earlier_ones(tf):
    joined = example(tf, n=[1], m=[5]) + example(tf, n=[2])
    features = dict.fromkeys("nm", tf.FixedLenFeature([], tf.int64))
    return outcome(tf, lambda: tf.parse_single_example(joined, features))


@cases.probe
def records_that_do_not_fit(tf):
    fixed, steps = tf.FixedLenFeature, tf.FixedLenSequenceFeature
    record = example(tf, three=[1, 2, 3], empty="int64", none=None)
    wanted = [
        {"absent": fixed([], tf.int64)},
        {"three": fixed([2], tf.int64)},
        {"three": fixed([3], tf.float32)},
        {"three": tf.VarLenFeature(tf.string)},
        {"three": steps([2], tf.int64, True)},
        {"three": steps([], tf.int64)},
        {"three": fixed([None], tf.int64)},
        {"three": fixed([3], tf.int32)},
        {"three": fixed([3], tf.int64, 0)},
        {"three": fixed(3, tf.int64)},
        {"empty": fixed([], tf.int64, 4)},
        {"none": fixed([], tf.int64)},
        {"three": "int64"},
        {},
    ]
    results = [outcome(tf, lambda x=x: tf.parse_example([record], x)) for x in wanted]
    results += [outcome(tf, lambda x=x: tf.parse_single_example(record, x)) for x in wanted]
    good = {"three": fixed([3], tf.int64)}
    return results + [
        outcome(tf, lambda: tf.parse_single_example(b"\x0a\x7fcut short", good)),
        outcome(tf, lambda: tf.parse_single_example([record, record], good)),
        outcome(tf, lambda: tf.parse_example(record, good)),
    ]


def _sequence_features(tf):
    context = {"n": tf.FixedLenFeature([], tf.int64, 9), "tags": tf.VarLenFeature(tf.string)}
    return context, {
        "pairs": tf.FixedLenSequenceFeature([2], tf.float32),
        "words": tf.FixedLenSequenceFeature([], tf.string, allow_missing=True),
        "ids": tf.VarLenFeature(tf.int64),
    }


@cases.probe
def sequences(tf):
    records = [
        sequence_example(tf, {"n": [1]}, pairs=[[1.0, 2.0], [3.0, 4.0]], ids=[[1], "int64", [2, 3]]),
        sequence_example(tf, {"tags": [b"a", b"b"]}, pairs=[[5.0, 6.0]], words=[[b"x"], [b"y"]]),
    ]
    misfits = [sequence_example(tf, {}), sequence_example(tf, {}, pairs=[[1.0]])]
    features = _sequence_features(tf)
    singly = [
        outcome(tf, lambda x=x: tf.parse_single_sequence_example(x, *features)) for x in records + misfits
    ]
    return singly + [
        outcome(tf, lambda x=x: tf.io.parse_sequence_example(x, *features)) for x in (records, misfits)
    ]


@cases.probe
def json_examples(tf):
    texts = ['{"features": {"feature": {"n": {"int64List": {"value": ["4", 5]}}}}}', "{}"]
    features = {"n": tf.VarLenFeature(tf.int64)}
    return [
        outcome(tf, lambda: tf.parse_example(tf.decode_json_example(texts), features)),
        outcome(tf, lambda: tf.decode_json_example("{")),
    ]


_RAW_TYPES = "uint8 int8 uint16 int16 int32 int64 float16 float32 float64 complex64"
cases.op(
    "decode_raw",
    lambda tf, x: [
        tf.decode_raw(x, getattr(tf, name), little) for name in _RAW_TYPES.split() for little in (True, False)
    ],
    strings([b"1234567?"], [b"abcd\0\0 \0"]),
)
cases.op("decode_raw_scalar", lambda tf, x: tf.decode_raw(x, tf.uint16), np.array(b"\1\0\xff\xff", object))
cases.op("decode_raw_empty", lambda tf, x: tf.decode_raw(x, tf.int16), strings(b"", b""))
cases.op("decode_raw_bool", lambda tf, x: tf.decode_raw(x, tf.bool), strings(b"\0\1"))
cases.op("decode_raw_uneven", lambda tf, x: tf.decode_raw(x, tf.int16), strings(b"ab", b"abcd"))
cases.op("decode_raw_odd", lambda tf, x: tf.decode_raw(x, tf.int16), strings(b"abc"))
cases.op(
    "decode_padded_raw",
    lambda tf, x: tf.raw_ops.DecodePaddedRaw(input_bytes=x, fixed_length=4, out_type=tf.uint8),
    strings(b"abc", b"abcdef", b""),
)

cases.op(
    "decode_csv",
    lambda tf, x: tf.decode_csv(x, [[1], [0.5], ["d"], np.int64([3]), np.float64(2)], na_value="NA"),
    strings([b' 1 , 2.5e1,"a""x,\n",-9000000000,0.1', b",,,,"], [b'NA,"",NA,"4",inf', b"\n2,0x10, b ,0,nan"]),
)
cases.op(
    "decode_csv_options",
    lambda tf, x: tf.decode_csv(x, [[""], [0]], ";", False, select_cols=[0, 2]),
    strings(b'"a,b";x;3;rest', b"c;;4"),
)
cases.op("decode_csv_no_records", lambda tf, x: tf.decode_csv(x, [[""], [0]]), np.zeros(0, object))


@cases.probe
def lines_that_do_not_fit(tf):
    lines = [
        "",
        "1",
        "1,b,",
        'a"x,b',
        '1,"a"x',
        '1,"a',
        '1,"b""',
        '1, "a"',
        "1,a\nb",
        " ,b",
        "1.5,b",
        "1_0,b",
        ",b",
    ]
    results = [outcome(tf, lambda x=x: tf.decode_csv(x, [tf.zeros([0], tf.int32), ["e"]])) for x in lines]
    options = [{"select_cols": [2]}, {"select_cols": [-1]}, {"select_cols": [0, 1]}, {"field_delim": "ab"}]
    return results + [outcome(tf, lambda x=x: tf.decode_csv("1,2", [[0]], **x)) for x in options]


cases.op(
    "serialize_tensor",
    lambda tf, *xs: [tf.serialize_tensor(x) for x in xs],
    normal(2, 2),
    strings(b"a", b"bc\0"),
    np.array(True),
    np.zeros((0, 2), "int64"),
)
cases.op("parse_tensor", lambda tf, x: tf.parse_tensor(tf.serialize_tensor(x), x.dtype), normal(2, 3))
cases.op(
    "parse_tensor_other_type", lambda tf, x: tf.parse_tensor(tf.serialize_tensor(x), tf.int32), normal(2)
)
cases.op("parse_tensor_garbage", lambda tf, x: tf.parse_tensor(x, tf.int32), np.array(b"abc", object))
cases.op(
    "base64",
    lambda tf, x: [
        y
        for pad in (False, True)
        for y in (tf.encode_base64(x, pad), tf.decode_base64(tf.encode_base64(x, pad)))
    ],
    strings(b"", b"a", b"\xfb\xff", b"abc"),
)


@cases.probe
def bad_base64(tf):
    return [outcome(tf, lambda x=x: tf.decode_base64(x)) for x in ("+/8", "YQ=", "Y", "YQ\n", "Y===")]


@cases.probe
def compressed(tf):
    packed = [
        (gzip.compress(b"abc"), "GZIP"),
        (zlib.compress(b"abc"), "ZLIB"),
        (b"abc", ""),
        (b"abc", "GZIP"),
    ]
    return [outcome(tf, lambda x=x: tf.decode_compressed([x[0]], x[1])) for x in packed]


@cases.probe
def files(tf):
    with tempfile.TemporaryDirectory() as folder, tf.Session() as sess:
        names = [os.path.join(folder, "new folder", name) for name in ("b (1).txt", "猫.txt", "a.png")]
        path, content = tf.placeholder(tf.string), tf.placeholder(tf.string)
        write = tf.write_file(path, content)
        for name in names:
            sess.run(write, {path: name, content: os.path.basename(name)})
        found = sess.run(tf.matching_files([folder + "/*/*.txt", folder + "/*/a.???"]))
        contents = [sess.run(tf.read_file(name)) for name in found]
        missing = outcome(tf, lambda: tf.read_file(folder + "/absent"))
        return contents, missing, outcome(tf, lambda: tf.matching_files(folder + "/absent*"))


@cases.probe
def booleans_in_a_list_of_integers(tf):
    given = [np.array([True, False]), [3, True], iter([2, np.True_]), None]
    lists = [list(tf.train.Int64List(value=value).value) for value in given]
    return lists, raised(tf.train.Int64List, value=[1.5]), raised(tf.train.Int64List, value=3)
