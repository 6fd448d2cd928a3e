from stillflow.api.summary.recording import SummaryWriter, create_file_writer, flush
from stillflow.api.v2.summaries import (
    audio,
    create_noop_writer,
    histogram,
    image,
    record_if,
    scalar,
    text,
    write,
)
from stillflow.public import _lazy

__getattr__, __dir__ = _lazy.submodules(__name__)
