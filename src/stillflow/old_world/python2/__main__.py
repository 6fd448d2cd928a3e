"""Runs a script, or the source after -c, through its translation. The interpreter would not."""

import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

from stillflow.old_world.python2.evidence import Verdict
from stillflow.old_world.python2.loading import compile_source
from stillflow.old_world.python2.source import SourceFile

del sys.argv[0]
_launcher, _script = sys.modules["__main__"], ModuleType("__main__")
sys.modules["__main__"] = _script
# Under its own name, this module is left out of tracebacks.
__name__ = __package__
if sys.argv[0] == "-c":
    exec(compile_source(SourceFile("<string>", sys.argv.pop(1)), Verdict.PYTHON2), vars(_script))
else:
    _path = os.path.abspath(sys.argv[0])
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(_path))
    _loader = SourceFileLoader("__main__", _path)
    vars(_script).update(__file__=_path, __loader__=_loader)
    _loader.exec_module(_script)
