from stillflow.frameworks.profiler.analysis import ALL_ADVICE, Profiler, print_model_analysis
from stillflow.frameworks.profiler.analysis import tfprof_advise as advise
from stillflow.frameworks.profiler.context import ProfileContext
from stillflow.frameworks.profiler.options import (
    FLOAT_OPS_OPTIONS,
    PRINT_ALL_TIMING_MEMORY,
    TRAINABLE_VARS_PARAMS_STAT_OPTIONS,
)
