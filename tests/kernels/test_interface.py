"""The handler reads XLA's structs where jaxlib's own header says, and refuses any that are too small."""

import ctypes
import enum

import numpy as np
import pytest

from stillflow.native import ffi
from stillflow.native.handler import TOO_SMALL
from stillflow.native.layout import Target
from stillflow.native.registers import registers
from tests.kernels.c_api import Call, constant, new, struct
from tests.passes.graphs import needs_kernels
from tests.test_fallbacks import TOTALS, fall_back

# Versions of the header differ in what they call an extension's base.
STRUCTS = {
    ffi.CallFrame: struct("CallFrame"),
    ffi.Args: struct("Args"),
    ffi.Rets: struct("Rets"),
    ffi.Buffer: struct("Buffer"),
    ffi.ExtensionBase: dict(struct("Metadata_Extension")._fields_)["extension_base"],
    ffi.MetadataExtension: struct("Metadata_Extension"),
    ffi.Metadata: struct("Metadata"),
    ffi.ApiVersion: struct("Api_Version"),
    ffi.Api: struct("Api"),
}
ROWS = Target("rows", np.dtype("float32"), registers())


def test_our_offsets_are_the_headers():
    assert set(STRUCTS) == {x for x in vars(ffi).values() if isinstance(x, enum.EnumMeta) and len(x)}
    for ours, theirs in STRUCTS.items():
        assert {x.name: ffi.WORD_BYTES * x for x in ours} == {
            x.name: getattr(theirs, x.name).offset for x in ours
        }
        assert theirs._fields_[0][0] in ("struct_size", "extension_base")
    version = STRUCTS[ffi.ApiVersion]
    assert version.minor_version.offset == version.major_version.offset + 4
    assert STRUCTS[ffi.ExtensionBase].type.size == 4


@pytest.mark.parametrize("function", ffi.Api)
def test_our_parameters_are_the_headers(function):
    theirs = struct(f"{function.name}_Args")
    ours = ["struct_size", "extension_start", *ffi.PARAMETERS[function]]
    assert ours.index(ffi.PARAMETERS[function][0]) == ffi.FIRST_PARAMETER
    assert [getattr(theirs, name).offset for name in ours] == [ffi.WORD_BYTES * at for at in range(len(ours))]


def test_our_constants_are_the_headers():
    assert constant("Extension_Metadata") == ffi.EXTENSION_METADATA
    assert constant("Error_Code_FAILED_PRECONDITION") == ffi.FAILED_PRECONDITION
    assert constant("API_MAJOR") == ffi.VERSION[0] and constant("API_MINOR") >= ffi.VERSION[1]


def end_of(value, field):
    return getattr(type(value), field).offset + ffi.WORD_BYTES


def picking():
    result, table = np.zeros(16, "float32"), np.ones(16, "float32")
    return Call([np.array([1, 0, 1, 1, 16]), table, np.array([0])], [result]), result


@needs_kernels
@pytest.mark.parametrize(
    "part",
    [
        lambda call: (call.frame, type(call.frame).rets.offset + end_of(call.frame.rets, "rets")),
        lambda call: (call.frame.args, end_of(call.frame.args, "args")),
        lambda call: (call.frame.rets, end_of(call.frame.rets, "rets")),
        lambda call: (call.buffers[0], end_of(call.buffers[0], "data")),
        lambda call: (call.api, end_of(call.api, "ThreadPool_NumThreads")),
    ],
    ids=["frame", "args", "rets", "buffer", "api"],
)
@pytest.mark.parametrize("missing", [0, 1])
def test_a_struct_that_is_a_byte_short_is_an_error(part, missing):
    call, result = picking()
    value, needed = part(call)
    value.struct_size = needed - missing
    assert (call.fails(ROWS), call.message, result.sum()) == (
        (True, TOO_SMALL, 0) if missing else (False, None, 16)
    )


@needs_kernels
@pytest.mark.parametrize("short", [None, "frame", "api"])
def test_a_call_with_no_tasks_is_answered_unless_not_even_an_error_can_be_made(short):
    answer = np.array([0])
    call = Call([answer], [answer])
    if short:
        getattr(call, short).struct_size = 2 * ffi.WORD_BYTES
    assert not call.fails(ROWS) and answer == (short is None)


@needs_kernels
@pytest.mark.parametrize("short", [None, 0, 1, 2])
def test_the_version_is_written_only_where_there_is_room(short):
    metadata = new("Metadata", api_version=new("Api_Version"))
    extension = struct("Metadata_Extension")(metadata=ctypes.addressof(metadata))
    extension.extension_base.struct_size = ctypes.sizeof(extension)
    extension.extension_base.type = constant("Extension_Metadata")
    if short is not None:
        [extension.extension_base, metadata, metadata.api_version][short].struct_size = 2 * ffi.WORD_BYTES
    call, result = picking()
    call.frame.extension_start, call.frame.api = ctypes.addressof(extension), None
    assert not call.fails(ROWS) and not result.any()
    version = metadata.api_version.major_version, metadata.api_version.minor_version
    assert version == (ffi.VERSION if short is None else (0, 0))


@needs_kernels
@pytest.mark.parametrize(
    ("field", "said"),
    [("Buffer.data", TOO_SMALL), ("Api.Error_Create", TOO_SMALL), ("CallFrame.api", "version")],
)
def test_an_xla_whose_structs_are_too_small_gives_plain_xla(tmp_path, field, said):
    fault = f"""
from stillflow.native import ffi, handler
lacks = handler._lacks
handler._lacks = lambda struct, word: lacks(struct, 999 if word is ffi.{field} else word)
"""
    printed, notice = fall_back(tmp_path, fault)
    assert printed == TOTALS
    assert notice.startswith("stillflow: using plain XLA") and said in notice
