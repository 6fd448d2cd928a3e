from logging import DEBUG, ERROR, FATAL, INFO, WARN

from stillflow.api.logging import (
    debug,
    error,
    fatal,
    flush,
    get_logger,
    get_verbosity,
    info,
    log,
    log_every_n,
    log_first_n,
    log_if,
    set_verbosity,
    warning,
)
from stillflow.api.logging import error as TaskLevelStatusMessage
from stillflow.api.logging import log as vlog
from stillflow.api.logging import warning as warn
