"""Runs a script through its translation. The interpreter itself would compile it as Python 3."""

import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

del sys.argv[0]
_path = os.path.abspath(sys.argv[0])
if not sys.flags.safe_path:
    sys.path[0] = os.path.dirname(os.path.realpath(_path))
_loader = SourceFileLoader("__main__", _path)
_launcher, _script = sys.modules["__main__"], ModuleType("__main__")
vars(_script).update(__file__=_path, __loader__=_loader)
sys.modules["__main__"] = _script
# Under its own name, this module is left out of tracebacks.
__name__ = __package__
_loader.exec_module(_script)
