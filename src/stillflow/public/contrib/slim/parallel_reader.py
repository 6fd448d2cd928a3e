from stillflow.api.slim.providers import ParallelReader, get_data_files, parallel_read, single_pass_read
