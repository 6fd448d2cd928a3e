import numpy as np

from tests.cases._records import outcome
from tests.harness import Cases, integers, normal

cases = Cases()


def strings(*items):
    return np.vectorize(lambda text: text.encode(), [object])(np.array(items, object))


def _op(name, build, *inputs):
    cases.op(name, build, *inputs, same_graph=False)


def _outcomes(name, build, arguments):
    cases.probe(lambda tf: [outcome(tf, lambda x=x: build(tf, x)) for x in arguments], name)


WORDS = strings(
    ["", " Añb\t", "x"], ["猫 and dog", "a much longer text, of more than sixty-four bytes " * 2, "ß"]
)
FLOATS = np.array([1.5, -1e-7, 1e20, 123456.789, np.nan, -np.inf], "float32")

_op(
    "as_string",
    lambda tf, x, n, z: [
        tf.as_string(x),
        tf.as_string(x, 2, width=8, fill="0"),
        tf.as_string(x, shortest=True),
        tf.as_string(x, 1, scientific=True, width=9),
        tf.as_string(n),
        tf.as_string(n, width=4, fill="0"),
        tf.as_string(n, width=4, fill="-"),
        tf.as_string(n > 0, width=7),
        tf.as_string(z, 1),
    ],
    FLOATS,
    np.array([-3, 2**40]),
    np.complex64(1.5 - 2j),
)
_outcomes(
    "as_string_options",
    lambda tf, x: tf.as_string(3, **x),
    [{"precision": 2}, {"fill": "x"}, {"fill": "00"}, {"shortest": True}],
)
_NUMBERS = [
    " 1 ",
    "\t-2\r\n",
    "1.",
    ".5",
    "1e3",
    "1e",
    "0x10",
    "1_0",
    "",
    "inf",
    "NaN",
    "1e50",
    "010",
    "2147483648",
    "1,5",
]
_outcomes("to_float", lambda tf, x: tf.string_to_number(x), _NUMBERS)
_outcomes("to_integer", lambda tf, x: tf.strings.to_number([x], tf.int32), _NUMBERS)
_op(
    "format",
    lambda tf, n, x, s: [
        tf.strings.format("{} and {}", (n, s)),
        tf.strings.format("<{}>", n, summarize=1),
        tf.strings.format("% %", [x, tf.cast(x, tf.float64)], "%", -1),
        tf.strings.format("{} {} {}", [n[0, 0] > 3, n[:0], s[1, 0]]),
    ],
    integers(3, 2, 7),
    FLOATS,
    WORDS,
)
_op("format_miscounted", lambda tf, x: tf.strings.format("{} {}", x), FLOATS)

_op(
    "editing",
    lambda tf, x: [
        tf.strings.length(x),
        tf.strings.length(x, unit="UTF8_CHAR"),
        tf.strings.strip(x),
        *(
            change(x, encoding)
            for change in (tf.strings.lower, tf.strings.upper)
            for encoding in ("", "utf-8")
        ),
    ],
    WORDS,
)
_outcomes(
    "substr",
    lambda tf, x: [tf.substr("aéc", *x, unit=unit) for unit in ("BYTE", "UTF8_CHAR")],
    [(1, 1), (3, 1), (5, 1), (-3, 9), (-2, 1), (-5, 1), (1, -1), ([0, 1], [1, 2])],
)
_op("substr_broadcast", lambda tf, x: tf.substr(x, [0, 1], [2, 1]), strings(["abc"], ["def"]))

_op(
    "join",
    lambda tf, x: [
        tf.string_join([x, "-", x], "|"),
        tf.reduce_join(x),
        *(tf.reduce_join(x, axis, separator=",") for axis in (0, -1, [0, 1], [1, 0], [])),
        tf.reduce_join(x, 1, keep_dims=True),
        tf.reduce_join(x[:0], 0),
        tf.strings.unsorted_segment_join(x, [2, 2], 3, "-"),
    ],
    strings(["", "b", "c\0"], ["d", "e", "f"]),
)
_outcomes(
    "ngrams",
    lambda tf, x: tf.strings.ngrams([["a", "b", "c"], ["d", "e", "f"]], **x),
    [
        {"ngram_width": [1, 2, 5]},
        {"ngram_width": 3, "pad_values": ("<", ">")},
        {"ngram_width": 3, "pad_values": "_", "padding_width": 1, "separator": "+"},
        {"ngram_width": 5, "preserve_short_sequences": True},
        {"ngram_width": 0},
    ],
)

_op(
    "split",
    lambda tf, x: [
        part
        for tokens in (
            tf.string_split(x),
            tf.string_split(x, " ,]^"),
            tf.string_split(x, delimiter=", ", skip_empty=False),
            tf.string_split(x, ""),
        )
        for part in (tokens.indices, tokens.values, tokens.dense_shape)
    ],
    strings(" a\tb  c,é^", "", ",,"),
)
_outcomes(
    "split_like_python",
    lambda tf, x: tf.strings.split([" a\tb  c, d ", "", ", , "], *x),
    [(), (None, 1), (None, 0), (", ",), (",", 1)],
)
_outcomes("split_matrix", lambda tf, x: tf.strings.split(x), [[["a b"], ["c"]]])
_outcomes("split_scalar", lambda tf, x: tf.string_split(x), ["a b"])
_outcomes("split_bytes", lambda tf, x: tf.strings.bytes_split(x), ["aé"])

_outcomes(
    "regex_replace",
    lambda tf, x: [
        tf.regex_replace(["abbc", "aé.", ""], *x),
        tf.regex_replace("abab", tf.constant(x[0]), r"<\0>", False),
        tf.regex_replace("abab", *x, replace_global=False),
    ],
    [
        ("", "-"),
        ("b*", "-"),
        ("(b)(x)?", r"\0\1\2\\"),
        ("(b)", r"y\2x"),
        ("b", r"x\ny"),
        (r"\pL|[[:punct:]]$", "_"),
        ("(b", ""),
    ],
)
_op(
    "regex_full_match",
    lambda tf, x: [tf.strings.regex_full_match(x, p) for p in (".", tf.constant(r"\s.*"))],
    WORDS,
)

_op(
    "hashes",
    lambda tf, x, numbers: [
        tf.string_to_hash_bucket(x, 2**62),
        tf.string_to_hash_bucket_fast(x, 2**62),
        tf.string_to_hash_bucket_fast(x[0, 0], 1000),
        tf.string_to_hash_bucket_strong(x, 2**62, [123, -5]),
        tf.fingerprint(x),
        tf.fingerprint(x[0]),
        tf.fingerprint(x[:, :1]),
        tf.fingerprint(numbers),
    ],
    WORDS,
    normal(2, 3),
)


@cases.probe
def crosses(tf):
    def build():
        words = tf.SparseTensor([[0, 0], [0, 1], [2, 0]], ["a", "b", "c"], [3, 2])
        ids = tf.SparseTensor([[0, 0], [0, 1], [1, 0], [2, 3]], [-1, 2, 3, 4], [3, 4])
        inputs = [tf.constant([["x", ""]] * 3), words, tf.constant([[7]] * 3), ids]
        hashed = tf.sparse.cross_hashed
        return tf.sparse.cross(inputs), hashed(inputs), hashed(inputs[:2], 100, 5)

    uneven = outcome(tf, lambda: tf.sparse.cross([tf.constant([["a"]]), tf.constant([["a"], ["b"]])]))
    return outcome(tf, build), uneven


_outcomes(
    "unicode_decode",
    lambda tf, x: [
        tf.strings.unicode_decode_with_offsets(*x),
        tf.strings.unicode_transcode([x[0]], x[1], "UTF-16-BE", *x[2:]),
    ],
    [
        ("a猫😀", "UTF-8"),
        ("", "UTF-8"),
        (b"a\xe4\xb8b\xff\x01\xe4", "UTF-8", "replace", 63, True),
        (b"a\xffb", "UTF-8", "ignore"),
        (b"a\xffb", "UTF-8", "strict"),
        ("a猫".encode("gbk"), "GBK"),
        (b"\xe9", "ISO-8859-1"),
        ("a😀".encode("utf-16-le"), "UTF-16-LE"),
        (b"\0a", "UTF-16"),
        ("a", "no such encoding"),
    ],
)
_outcomes(
    "unicode_encode",
    lambda tf, x: tf.strings.unicode_encode(*x),
    [
        ([97, 0xD800, 0x110000], "UTF-8"),
        ([[97, 0x732B], [98, 0x1F600]], "UTF-32-BE"),
        ([-1], "UTF-8", "strict"),
    ],
)
_outcomes(
    "unicode_split",
    lambda tf, x: tf.strings.unicode_split_with_offsets(tf.placeholder_with_default(x, []), "UTF-8"),
    ["a猫é"],
)
_op(
    "unicode_script",
    lambda tf, x: tf.strings.unicode_script(x),
    np.array([*map(ord, "1aあア猫가Жλאبकก\u0301ᚠ𐎠"), 0x378, -1], "int32"),
)
