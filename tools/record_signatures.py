"""Record every op type's signature from TensorFlow 1.15.5. Run it with that Python.

A signature is the op's inputs, outputs and attributes, with their types and defaults.
"""

import pathlib

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2
from tensorflow.python import pywrap_tensorflow

TABLE = pathlib.Path(__file__).parents[1] / "src/stillflow/graph/signatures.txt"

# Touching a contrib package loads its ops.
for package in ("rnn", "seq2seq", "layers", "image", "framework", "cudnn_rnn", "factorization"):
    getattr(tf.contrib, package)

serialized = pywrap_tensorflow.TF_GetBuffer(pywrap_tensorflow.TF_GetAllOpList())
lines = []
for signature in op_def_pb2.OpList.FromString(serialized).op:
    if signature.name.startswith("_"):
        continue
    for prose in ("summary", "description", "deprecation"):
        signature.ClearField(prose)
    for part in (*signature.input_arg, *signature.output_arg, *signature.attr):
        part.ClearField("description")
    name, signature.name = signature.name, ""
    text = text_format.MessageToString(signature, as_one_line=True, use_short_repeated_primitives=True)
    lines.append(f"{name}\t{text}\n")
TABLE.write_text("".join(sorted(lines)))
