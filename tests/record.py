"""Record TensorFlow 1.15.5's answers. With its Python: `python -m tests.record [FAMILY...]`."""

import json
import sys

import tensorflow as tf

from tests import harness

assert tf.__version__ == "1.15.5" and "stillflow" not in sys.modules, "record with the real TensorFlow 1.15.5"
tf.logging.set_verbosity(tf.logging.ERROR)
for family in sys.argv[1:] or harness.families():
    rows = []
    for name, case in harness.load_cases(family).items():
        try:
            rows.append(f"{json.dumps(name)}:{json.dumps(case.record(tf), separators=(',', ':'))}")
        except Exception as error:
            raise RuntimeError(f"{family}.{name} fails on TensorFlow itself") from error
    harness.recording_path(family).write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")
