"""What each Python under `stillflow run` does before its program starts."""

import os

from stillflow.launcher.finder import redirect_imports
from stillflow.launcher.processes import become_python
from stillflow.launcher.tracebacks import hide_internal_frames
from stillflow.old_world.python2.choice import translate_if_python2
from stillflow.old_world.shims.hook import restore_old_libraries


def prepare_process() -> None:
    redirect_imports()
    hide_internal_frames()
    if os.environ.get("STILLFLOW_SHIMS") != "0":
        restore_old_libraries()
    if arguments := translate_if_python2():
        become_python(arguments)
