"""From a URL to its file system."""

import fsspec

from stillflow.base import object_stores
from stillflow.base.errors import UnimplementedError
from stillflow.base.file_systems import split_scheme
from stillflow.base.remote_files import RemoteFiles, request


def file_system_of(url: str) -> RemoteFiles:
    scheme = split_scheme(url)[0].removesuffix("://")
    try:
        fsspec.get_filesystem_class(scheme)
    except (ImportError, ValueError) as error:
        message = f"File system scheme {scheme!r} not implemented (file: {url!r}): {error}"
        raise UnimplementedError.of(message) from None
    if scheme in object_stores.SCHEMES:
        return request(object_stores.ObjectStore, scheme)
    driver, _ = request(fsspec.core.url_to_fs, url)
    # Another process may have written since the driver last looked.
    driver.invalidate_cache()
    return RemoteFiles(driver)
