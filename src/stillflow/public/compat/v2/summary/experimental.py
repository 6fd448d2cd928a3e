from stillflow.api.v2.summaries import get_step, set_step, summary_scope, write_raw_pb
