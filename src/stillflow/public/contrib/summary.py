"""`tf.contrib.summary`."""

from stillflow.api.summary.recording import (
    SummaryWriter,
    all_summary_ops,
    always_record_summaries,
    audio,
    create_file_writer,
    eval_dir,
    flush,
    generic,
    histogram,
    image,
    initialize,
    never_record_summaries,
    record_summaries_every_n_global_steps,
    scalar,
    should_record_summaries,
    summary_writer_initializer_op,
)
from stillflow.api.summary.recording import create_file_writer as create_summary_file_writer
from stillflow.api.summary.recording import write_graph as graph
