"""Where the fields that we use lie in the structs of XLA's foreign function interface, in 64-bit words.

A class has its struct's name in `c_api.h`, less the prefix, and its members have the fields' names.
Word 0 of each struct is its `struct_size`, in bytes.
"""

from enum import IntEnum

VERSION = (0, 3)
"""XLA refuses a handler whose version it no longer lays the structs out for."""
WORD_BYTES = 8
EXTENSION_METADATA = 1
FAILED_PRECONDITION = 9


class CallFrame(IntEnum):
    extension_start = 1
    api = 2
    ctx = 3
    args = 5
    rets = 10


class Args(IntEnum):
    args = 4


class Rets(IntEnum):
    rets = 4


class Buffer(IntEnum):
    data = 3


class ExtensionBase(IntEnum):
    type = 1


class MetadataExtension(IntEnum):
    metadata = 3


class Metadata(IntEnum):
    api_version = 1


class ApiVersion(IntEnum):
    major_version = 2
    """The minor version is the other half of this word."""


class Api(IntEnum):
    Error_Create = 6
    Error_Destroy = 8
    ThreadPool_Schedule = 17
    ThreadPool_NumThreads = 18


PARAMETERS = {
    Api.Error_Create: ("message", "errc"),
    Api.Error_Destroy: ("error",),
    Api.ThreadPool_Schedule: ("ctx", "task", "data"),
    Api.ThreadPool_NumThreads: ("ctx", "num_threads"),
}
"""Each function takes a struct with a word for each of these, from `FIRST_PARAMETER` on."""
FIRST_PARAMETER = 2
