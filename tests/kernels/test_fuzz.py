"""Kernels of random shapes give NumPy's numbers, and touch no byte outside their arrays.

For a larger batch, set KERNEL_FUZZ to the number of seeds.
"""

import os
import signal
import sys

import pytest

from stillflow.native.registers import available
from tests.kernels.cases import CASES
from tests.programs import ROOT, execute

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
COUNT = int(os.environ.get("KERNEL_FUZZ", "30"))


@pytest.mark.parametrize("name", [each.name for each in available()])
def test_random_shapes_between_guard_pages(name):
    result = execute([sys.executable, "-m", "tests.kernels.fuzz", name, COUNT], ROOT)
    started = result.stdout.splitlines()
    assert result.returncode == 0, f"{started[-1:]}\n{result.stderr}"
    assert len(started) == COUNT * len(CASES)


@pytest.mark.parametrize(("at_end", "offset"), [(False, -1), (True, 12)])
def test_one_byte_outside_is_fatal(at_end, offset):
    source = f"""
import ctypes, resource, numpy as np
from tests.kernels.guarded import Guarded
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
array = Guarded(np.ones(3, "float32"), {at_end}).array
print(array.sum(), flush=True)
ctypes.string_at(array.ctypes.data + {offset}, 1)
"""
    result = execute([sys.executable, "-c", source], ROOT)
    assert result.stdout == "3.0\n" and -result.returncode in (signal.SIGSEGV, signal.SIGBUS)
