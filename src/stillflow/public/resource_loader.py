"""`tf.resource_loader`."""

from stillflow.api.resource_files import get_data_files_path, get_path_to_datafile
