"""Any protocol buffer's fields, to and from tensors."""

import functools
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError

from stillflow.base import files, shapes
from stillflow.base.errors import DataLossError, InvalidArgumentError
from stillflow.base.text import as_bytes
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery

# Read as they lie on the wire, so that nothing is validated or merged.
_PLAIN_TYPES = {
    FieldDescriptor.TYPE_MESSAGE: FieldDescriptor.TYPE_BYTES,
    FieldDescriptor.TYPE_STRING: FieldDescriptor.TYPE_BYTES,
    FieldDescriptor.TYPE_ENUM: FieldDescriptor.TYPE_INT32,
}
_UNSIGNED = {FieldDescriptor.CPPTYPE_UINT32: np.uint32, FieldDescriptor.CPPTYPE_UINT64: np.uint64}


def _pool(source: bytes) -> Any:
    if source in (b"", b"local://"):
        return descriptor_pool.Default()
    encoded = source.removeprefix(b"bytes://") if source.startswith(b"bytes://") else files.read_bytes(source)
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(encoded).file:
        pool.Add(file)
    return pool


@functools.lru_cache(maxsize=64)
def _schema(source: bytes, message_type: str, names: tuple[str, ...]) -> tuple[Any, list[Any], Any]:
    """The message's class, the chosen fields, and a class in which those are all repeated, to count them."""
    described = _pool(source).FindMessageTypeByName(message_type)
    fields = [described.fields_by_name[name] for name in names]
    file = descriptor_pb2.FileDescriptorProto(name="lists.proto")
    lists = file.message_type.add(name="Lists")
    for field in dict.fromkeys(fields):
        kind = _PLAIN_TYPES.get(field.type, field.type)
        added = lists.field.add(name=field.name, number=field.number, type=kind, label="LABEL_REPEATED")
        added.options.packed = field.is_packed
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    classes = map(message_factory.GetMessageClass, (described, pool.FindMessageTypeByName("Lists")))
    return next(classes), fields, next(classes)


def _schema_of(k: Kernel) -> tuple[Any, list[Any], Any]:
    try:
        return _schema(
            as_bytes(k.attrs["descriptor_source"]), k.attrs["message_type"], tuple(k.attrs["field_names"])
        )
    except (KeyError, TypeError, DecodeError) as error:
        raise InvalidArgumentError.of(f"No such message or field in the descriptors: {error}", k.op) from None


def _is_repeated(field: Any) -> bool:
    return isinstance(field.default_value, list)


def _padded(rows: list[Any], field: Any, dtype: Any) -> np.ndarray:
    is_text = np.dtype(dtype).hasobject
    default = as_bytes(field.default_value or b"") if is_text else field.default_value or 0
    table = np.full((len(rows), max([1, *map(len, rows)])), default, _UNSIGNED.get(field.cpp_type, dtype))
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    return table.astype(dtype)


def _decoded_shapes(s: ShapeQuery) -> list[shapes.Shape]:
    given, count = s.shapes[0], len(s.attrs["field_names"])
    if count != len(s.attrs["output_types"]):
        raise ValueError("field_names and output_types must have the same length")
    return [None if given is None else (*given, size) for size in [count, *[None] * count]]


@kernel("DecodeProtoV2", shape=_decoded_shapes)
def _decode_proto(k: Kernel, records: Array) -> list[Array]:
    whole, fields, lists = _schema_of(k)
    encoded = records.ravel().tolist()
    try:
        if k.attrs["message_format"] == "text":
            encoded = [text_format.Parse(text, whole()).SerializeToString() for text in encoded]
        elif k.attrs["sanitize"]:
            encoded = [whole.FromString(record).SerializeToString() for record in encoded]
        messages = list(map(lists.FromString, encoded))
    except (DecodeError, text_format.ParseError) as error:
        raise DataLossError.of(f"Could not parse a {k.attrs['message_type']}: {error}", k.op) from None
    sizes, tables = np.zeros((len(messages), len(fields)), np.int32), []
    for index, (field, dtype) in enumerate(zip(fields, k.attrs["output_types"])):
        # Of a single field that occurs twice, the last counts.
        rows = [getattr(message, field.name)[0 if _is_repeated(field) else -1 :] for message in messages]
        sizes[:, index] = list(map(len, rows))
        tables.append(_padded(rows, field, dtype.numpy))
    return [table.reshape(*records.shape, table.shape[-1]) for table in (sizes, *tables)]


@kernel("EncodeProto", shape=lambda s: None if s.shapes[0] is None else s.shapes[0][:-1])
def _encode_proto(k: Kernel, sizes: Array, *tables: Array) -> Array:
    _, fields, lists = _schema_of(k)
    k.check(
        sizes.shape[-1:] == (len(fields),) == (len(tables),),
        "There must be a size and a tensor for each field.",
    )
    records = np.full(sizes.shape[:-1], b"", object)
    for index, (field, table) in enumerate(zip(fields, tables)):
        counts = sizes[..., index]
        k.check(
            table.shape[:-1] == records.shape, f"The values of {field.name} do not have the sizes' shape."
        )
        k.check(
            (counts >= 0) & (counts <= table.shape[-1]), f"A size of {field.name} is not within its values."
        )
        values = table.astype(_UNSIGNED.get(field.cpp_type, table.dtype))
        for at in np.ndindex(records.shape):
            records[at] += lists(**{field.name: values[at][: counts[at]].tolist()}).SerializeToString()
    return records


no_gradient("DecodeProtoV2", "EncodeProto")
