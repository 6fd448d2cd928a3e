from stillflow.frameworks.slim.providers import (
    ParallelReader,
    get_data_files,
    parallel_read,
    single_pass_read,
)
