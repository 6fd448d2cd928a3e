from stillflow.api.summary.writer import FileWriter as SummaryWriter
from stillflow.api.summary.writer import FileWriterCache as SummaryWriterCache
from stillflow.base.protos import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)
from stillflow.formats.events import read_events as summary_iterator
