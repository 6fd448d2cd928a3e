"""What each Python under `stillflow run` does before its program starts."""

import os

from stillflow.launcher.finder import redirect_imports
from stillflow.launcher.python2.choice import translate_if_python2
from stillflow.launcher.shims.hook import restore_old_libraries
from stillflow.launcher.tracebacks import hide_internal_frames


def prepare_process() -> None:
    redirect_imports()
    hide_internal_frames()
    if os.environ.get("STILLFLOW_SHIMS") != "0":
        restore_old_libraries()
    translate_if_python2()
