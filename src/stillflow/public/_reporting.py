from stillflow.api.logging import get_logger
from stillflow.base.protos import Event, HistogramProto, LogMessage, SessionLog, Summary, SummaryMetadata
