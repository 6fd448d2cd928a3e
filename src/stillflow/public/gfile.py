"""`tf.gfile`."""

from stillflow.api.gfile import GFile
from stillflow.api.gfile import GFile as FastGFile
from stillflow.api.gfile import GFile as Open
from stillflow.api.gfile import copy as Copy
from stillflow.api.gfile import create_dir as MkDir
from stillflow.api.gfile import delete_file as Remove
from stillflow.api.gfile import delete_recursively as DeleteRecursively
from stillflow.api.gfile import file_exists as Exists
from stillflow.api.gfile import get_matching_files as Glob
from stillflow.api.gfile import is_directory as IsDirectory
from stillflow.api.gfile import list_directory as ListDirectory
from stillflow.api.gfile import recursive_create_dir as MakeDirs
from stillflow.api.gfile import rename as Rename
from stillflow.api.gfile import stat as Stat
from stillflow.api.gfile import walk as Walk
