from stillflow.api.summary.nodes import (
    all_v2_summary_ops,
    audio,
    get_summary_description,
    histogram,
    image,
    merge,
    merge_all,
    scalar,
    tensor_summary,
    text,
)
from stillflow.api.summary.writer import FileWriter, FileWriterCache
from stillflow.base.protos import Event, SessionLog, Summary, SummaryDescription, TaggedRunMetadata
