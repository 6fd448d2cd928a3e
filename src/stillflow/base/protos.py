"""TensorFlow's message classes and enums by name: `protos.GraphDef`, `protos.DataType`.

The schemas go into protobuf's default pool under their canonical file names, because users' own
`.proto` files import them.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory  # noqa: F401
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper


def _register(schema: descriptor_pb2.FileDescriptorProto) -> FileDescriptor:
    pool = descriptor_pool.Default()
    try:
        return pool.FindFileByName(schema.name)
    except KeyError:
        return pool.AddSerializedFile(schema.SerializeToString())


_SCHEMAS = descriptor_pb2.FileDescriptorSet.FromString(Path(__file__).with_name("schemas.binpb").read_bytes())
FILES = {schema.name: _register(schema) for schema in _SCHEMAS.file}


def _int64_list_init(self: Any, *, value: Any = None) -> None:
    """Masks are often stored as they are, and protobuf no longer takes their booleans for integers."""
    values = list(value) if isinstance(value, Iterator) else value
    plain_init = super(type(self), self).__init__
    try:
        plain_init(value=values)
    except TypeError:
        self.Clear()
        plain_init(value=[int(item) if type(item).__name__ in ("bool", "bool_") else item for item in values])


def _message_class(descriptor: Any) -> Any:
    message: Any = message_factory.GetMessageClass(descriptor)
    if descriptor.full_name == "tensorflow.Int64List" and "__init__" not in vars(message):
        message.__init__ = _int64_list_init
    if message.__module__ is None:
        message.__module__ = __name__  # so that messages pickle
    for nested in descriptor.nested_types:
        setattr(message, nested.name, _message_class(nested))
    return message


def __getattr__(name: str) -> Any:
    for file in FILES.values():
        if name in file.message_types_by_name:
            return globals().setdefault(name, _message_class(file.message_types_by_name[name]))
        if name in file.enum_types_by_name:
            return globals().setdefault(name, EnumTypeWrapper(file.enum_types_by_name[name]))
    raise AttributeError(f"There is no TensorFlow message named {name!r}")
