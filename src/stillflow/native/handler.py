"""Generates the entry point that XLA calls, which shares a contraction's tasks with XLA's own threads.

Positions count 64-bit words in the structs of XLA's foreign function interface, at `_INTERFACE_VERSION`.
XLA refuses a handler whose version it no longer lays them out for, and we then compile without kernels.
"""

from typing import Any

from llvmlite import ir

from stillflow.native.layout import Field
from stillflow.native.writing import I32, I64, POINTER, Code, Int, Pointer

_FRAME_EXTENSION, _FRAME_API, _FRAME_CONTEXT, _FRAME_ARGUMENTS, _FRAME_RESULTS = 1, 2, 3, 9, 14
_BUFFER_DATA = 3
_EXTENSION_TYPE, _EXTENSION_METADATA, _METADATA_VERSION = 1, 3, 3
_METADATA_TYPE = 1
_API_DESTROY_ERROR, _API_SCHEDULE, _API_THREAD_COUNT = 8, 17, 18
_INTERFACE_VERSION = (0, 3)
# A job: the task's pointers, then these. It is on the heap because a helper may start after it is done.
_TASKS, _SHARES, _ARRIVED, _DONE, _USERS, _TAKEN = 23, 24, 25, 32, 33, 40
# From `_TAKEN` on, each thread's share of the tasks has a counter, on a cache line of its own.
_LINE = 8
_SPINS_BEFORE_YIELDING = 2000


def _bump(code: Code, counter: Pointer, amount: int) -> Int:
    return Int(code, code.atomic_rmw("add", counter.value, I64(amount), "acq_rel"))


def _work(code: Code, job: Pointer, task: Any, own: Int) -> None:
    """A thread starts on a run of neighbouring tasks, whose data its cache shares, and then helps others."""
    shares, tasks = job[_SHARES], job[_TASKS]
    with code.counting(shares) as step:
        share = (own + step) % shares
        first, stop = (tasks * (share + edge) // shares for edge in (0, 1))
        with code.forever() as go_on_if:
            go_on_if((number := first + _bump(code, job + (share * _LINE + _TAKEN), 1)) < stop)
            code.invoke(task, *(job.follow(index) for index in range(len(task.args) - 1)), number)
            _bump(code, job + _DONE, 1)


def _leave(code: Code, job: Pointer) -> None:
    with code.if_then(_bump(code, job + _USERS, -1).equals(1)):
        code.invoke("free", job)


def _ask(code: Code, frame: Pointer, function: int, *fields: Any) -> Any:
    """Calls XLA with a struct of `fields`, after the header that they all have. Gives the error or null."""
    arguments = code.local(I64, 2 + len(fields))
    arguments[0], arguments[1] = 8 * (2 + len(fields)), 0
    for index, field in enumerate(fields, 2):
        arguments[index] = field
    address = frame.follow(_FRAME_API).to(ir.FunctionType(I64, [POINTER]).as_pointer())[function]
    return Int(code, code.call(address, [arguments.value]))


def _succeeds(code: Code, frame: Pointer, function: int, *fields: Any) -> Any:
    error = _ask(code, frame, function, frame[_FRAME_CONTEXT], *fields)
    with code.if_then(code.not_(succeeded := error.equals(0))):
        _ask(code, frame, _API_DESTROY_ERROR, error)
    return succeeded


def _thread_count(code: Code, frame: Pointer, plan: Pointer) -> Int:
    threads = code.local(I64)
    threads[0] = 1
    with code.if_then(plan[Field.SHARED] > 0):
        _succeeds(code, frame, _API_THREAD_COUNT, threads.value)
    return threads[0].at_most(plan[Field.TASKS])


def _call_helpers(code: Code, frame: Pointer, job: Pointer, helper: Any) -> None:
    with code.counting(job[_SHARES] - 1):
        _bump(code, job + _USERS, 1)
        with code.if_then(code.not_(_succeeds(code, frame, _API_SCHEDULE, helper, job.value))):
            _bump(code, job + _USERS, -1)


def _wait(code: Code, job: Pointer) -> None:
    spins = code.local(I64)
    spins[0] = 0
    with code.forever() as go_on_if:
        go_on_if(Int(code, code.load_atomic((job + _DONE).value, "acquire", 8, typ=I64)) < job[_TASKS])
        spins[0] = spins[0] + 1
        code.invoke("llvm.x86.sse2.pause")
        with code.if_then(spins[0] > _SPINS_BEFORE_YIELDING):
            code.invoke("yield_thread", 0)


def _answer_if_asked(code: Code, frame: Pointer) -> None:
    """XLA asks for the handler's version by a call with this extension. A real call may have others."""
    with code.if_then(frame[_FRAME_EXTENSION] > 0):
        extension = frame.follow(_FRAME_EXTENSION)
        kind = (extension + _EXTENSION_TYPE).to(I32)[0]
        with code.if_then(code.icmp_signed("==", kind, I32(_METADATA_TYPE))):
            version = (extension.follow(_EXTENSION_METADATA) + _METADATA_VERSION).to(I32)
            version[0], version[1] = map(I32, _INTERFACE_VERSION)
            code.ret(I64(0))


def add_handler(module: Any, task: Any) -> None:
    """Adds `handler`, which gives `task` its arguments, its first result and a task's number."""
    helper = Code(module, "helper", [I64])
    _work(helper, helper.arguments[0], task, _bump(helper, helper.arguments[0] + _ARRIVED, 1) + 1)
    _leave(helper, helper.arguments[0])
    helper.ret_void()

    code = Code(module, "handler", [I64], I64)
    (frame,) = code.arguments
    _answer_if_asked(code, frame)
    buffers = [frame.follow(_FRAME_ARGUMENTS).follow(index) for index in range(len(task.args) - 2)]
    plan = buffers[0].follow(_BUFFER_DATA)
    shares = _thread_count(code, frame, plan)
    job = Pointer(code, code.invoke("calloc", shares * _LINE + _TAKEN, 8, result=POINTER))
    for index, buffer in enumerate([*buffers, frame.follow(_FRAME_RESULTS).follow(0)]):
        job[index] = buffer[_BUFFER_DATA]
    job[_TASKS], job[_SHARES], job[_USERS] = plan[Field.TASKS], shares, 1
    _call_helpers(code, frame, job, helper.function)
    _work(code, job, task, Int(code, I64(0)))
    _wait(code, job)
    _leave(code, job)
    code.ret(I64(0))
