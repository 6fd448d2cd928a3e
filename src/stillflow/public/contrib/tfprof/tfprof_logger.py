from stillflow.frameworks.profiler.analysis import write_op_log
