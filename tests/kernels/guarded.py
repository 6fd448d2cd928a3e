"""Arrays that touch a page which cannot be read or written, so that one step outside kills the process."""

import ctypes
import mmap

import numpy as np

_PROT_NONE = 0
_FILL = 0xFF  # NaN as a float, so a stray read that is used shows in the values


class Guarded:
    """A copy of an array that begins just after such a page, or ends just before one."""

    def __init__(self, source, at_end):
        page, size = mmap.PAGESIZE, source.nbytes
        room = -(-size // page) * page
        memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
        protect = ctypes.CDLL(None).mprotect
        for start in (0, page + room):
            assert (
                protect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(page), _PROT_NONE) == 0
            )
        inside = memory[page : page + room]
        inside[:] = _FILL
        if at_end:
            self._slack, own = np.split(inside, [room - size])
        else:
            own, self._slack = np.split(inside, [size])
        self.array = own.view(source.dtype).reshape(source.shape)
        self.array[...] = source

    @property
    def is_slack_untouched(self):
        return (self._slack == _FILL).all()


def run_guarded(function, arrays, written):
    """Calls `function` on copies, at each end in turn. Gives those at the positions in `written`."""
    answers = []
    for at_end in (False, True):
        copies = [Guarded(np.asarray(array), at_end) for array in arrays]
        function([copy.array for copy in copies])
        for position, (copy, array) in enumerate(zip(copies, arrays)):
            assert copy.is_slack_untouched, f"it wrote beside array {position}"
            is_kept = position in written or copy.array.tobytes() == array.tobytes()
            assert is_kept, f"it wrote to operand {position}"
        answers.append([copies[position].array.copy() for position in written])
    return answers
