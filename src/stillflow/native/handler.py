"""Generates the entry point that XLA calls, which shares a contraction's tasks with XLA's own threads.

It checks each struct's own size before it reads a field. If that, or the version, rules the handler out,
`loading` finds out before any step has run, and we compile without kernels.
"""

from typing import Any

from llvmlite import ir

from stillflow.native import ffi
from stillflow.native.ffi import Api, Buffer, CallFrame
from stillflow.native.layout import Field
from stillflow.native.writing import I32, I64, POINTER, Code, Int, Pointer

TOO_SMALL = "the structs of XLA's foreign function interface are smaller than our kernels expect"
# A job: the task's pointers, then these. It is on the heap because a helper may start after it is done.
_TASKS, _SHARES, _ARRIVED, _DONE, _USERS, _TAKEN = 23, 24, 25, 32, 33, 40
# From `_TAKEN` on, each thread's share of the tasks has a counter, on a cache line of its own.
_LINE = 8
# Spinning sees the last task end soonest. Yielding lets a helper run that has lost its core.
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


def _ask(code: Code, frame: Pointer, function: Api, **fields: Any) -> Int:
    """Calls one of XLA's functions. Gives an error or null."""
    names = ffi.PARAMETERS[function]
    words = ffi.FIRST_PARAMETER + len(names)
    arguments = code.local(I64, words)
    arguments[0], arguments[1] = ffi.WORD_BYTES * words, 0
    for index, name in enumerate(names, ffi.FIRST_PARAMETER):
        arguments[index] = fields[name]
    address = frame.follow(CallFrame.api).to(ir.FunctionType(I64, [POINTER]).as_pointer())[function]
    return Int(code, code.call(address, [arguments.value]))


def _succeeds(code: Code, frame: Pointer, function: Api, **fields: Any) -> Any:
    error = _ask(code, frame, function, ctx=frame[CallFrame.ctx], **fields)
    with code.if_then(code.not_(succeeded := error.equals(0))):
        _ask(code, frame, Api.Error_Destroy, error=error)
    return succeeded


def _thread_count(code: Code, frame: Pointer, plan: Pointer) -> Int:
    threads = code.local(I64)
    threads[0] = 1
    with code.if_then(plan[Field.SHARED] > 0):
        _succeeds(code, frame, Api.ThreadPool_NumThreads, num_threads=threads.value)
    return threads[0].at_most(plan[Field.TASKS])


def _call_helpers(code: Code, frame: Pointer, job: Pointer, helper: Any) -> None:
    with code.counting(job[_SHARES] - 1):
        _bump(code, job + _USERS, 1)
        is_scheduled = _succeeds(code, frame, Api.ThreadPool_Schedule, task=helper, data=job.value)
        with code.if_then(code.not_(is_scheduled)):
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


def _lacks(struct: Pointer, word: int) -> Any:
    return struct[0] < ffi.WORD_BYTES * (word + 1)


def _stop_if(code: Code, condition: Any) -> None:
    """Returns with nothing done, where there is no way to make an error."""
    with code.if_then(condition, likely=False):
        code.ret(I64(0))


def _answer_if_asked(code: Code, frame: Pointer) -> None:
    """XLA asks for the handler's version by a call with this extension. A real call may have others."""
    with code.if_then(frame[CallFrame.extension_start] > 0):
        extension = frame.follow(CallFrame.extension_start)
        _stop_if(code, _lacks(extension, ffi.ExtensionBase.type))
        kind = (extension + ffi.ExtensionBase.type).to(I32)[0]
        with code.if_then(code.icmp_signed("==", kind, I32(ffi.EXTENSION_METADATA))):
            _stop_if(code, _lacks(extension, ffi.MetadataExtension.metadata))
            metadata = extension.follow(ffi.MetadataExtension.metadata)
            _stop_if(code, _lacks(metadata, ffi.Metadata.api_version + ffi.ApiVersion.major_version))
            version = metadata + ffi.Metadata.api_version
            _stop_if(code, _lacks(version, ffi.ApiVersion.major_version))
            numbers = (version + ffi.ApiVersion.major_version).to(I32)
            numbers[0], numbers[1] = map(I32, ffi.VERSION)
            code.ret(I64(0))


def _text(module: Any, text: str) -> Any:
    data = bytearray(text.encode() + b"\0")
    constant = ir.GlobalVariable(
        module, ir.ArrayType(ir.IntType(8), len(data)), module.get_unique_name("text")
    )
    constant.initializer = ir.Constant(constant.value_type, data)
    constant.global_constant, constant.linkage = True, "private"
    return constant


def _buffer_lists(code: Code, frame: Pointer) -> tuple[Pointer, Pointer]:
    """The arguments and the results, once every struct that a call reads has proved large enough."""
    api, args, rets = frame.follow(CallFrame.api), frame + CallFrame.args, frame + CallFrame.rets
    _stop_if(code, _lacks(api, Api.Error_Create))
    message = _text(code.module, TOO_SMALL)

    def require(struct: Pointer, word: int) -> None:
        with code.if_then(_lacks(struct, word), likely=False):
            code.ret(_ask(code, frame, Api.Error_Create, message=message, errc=ffi.FAILED_PRECONDITION).value)

    require(api, max(Api))
    require(frame, CallFrame.rets + ffi.Rets.rets)
    require(args, ffi.Args.args)
    require(rets, ffi.Rets.rets)
    arguments, results = args.follow(ffi.Args.args), rets.follow(ffi.Rets.rets)
    require(arguments.follow(0), Buffer.data)  # all buffers are of one type
    return arguments, results


def add_handler(module: Any, task: Any) -> None:
    """Adds `handler`, which gives `task` its arguments, its first result and a task's number.

    A call with no tasks asks whether it can work with this XLA, and gets a 1 in its result if so.
    """
    assert len(task.args) - 1 <= _TASKS, "a job has no room for so many pointers"
    helper = Code(module, "helper", [I64])
    _work(helper, helper.arguments[0], task, _bump(helper, helper.arguments[0] + _ARRIVED, 1) + 1)
    _leave(helper, helper.arguments[0])
    helper.ret_void()

    code = Code(module, "handler", [I64], I64)
    (frame,) = code.arguments
    _stop_if(code, _lacks(frame, CallFrame.api))
    _answer_if_asked(code, frame)
    arguments, results = _buffer_lists(code, frame)
    plan, result = arguments.follow(0).follow(Buffer.data), results.follow(0)
    with code.if_then(plan[Field.TASKS].equals(0), likely=False):
        result.follow(Buffer.data)[0] = 1
        code.ret(I64(0))
    shares = _thread_count(code, frame, plan)
    job = Pointer(code, code.invoke("calloc", shares * _LINE + _TAKEN, 8, result=POINTER))
    for index, buffer in enumerate([*map(arguments.follow, range(len(task.args) - 2)), result]):
        job[index] = buffer[Buffer.data]
    job[_TASKS], job[_SHARES], job[_USERS] = plan[Field.TASKS], shares, 1
    _call_helpers(code, frame, job, helper.function)
    _work(code, job, task, Int(code, I64(0)))
    _wait(code, job)
    _leave(code, job)
    code.ret(I64(0))
