"""`tf.resource_loader`: files that lie beside the caller's source file."""

import inspect
import os


def _callers_folder() -> str:
    return os.path.dirname(inspect.stack(0)[2].filename)


def get_data_files_path() -> str:
    return _callers_folder()


def get_path_to_datafile(path: str) -> str:
    return os.path.join(_callers_folder(), path)
