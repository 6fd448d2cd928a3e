"""The secret by which one user's processes know each other on loopback. It is made on first use."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path
from typing import NamedTuple

import platformdirs

from stillflow.base.errors import FailedPreconditionError

_SIZE = 32
_IS_POSIX = os.name == "posix"
# In a shared folder, another user could leave a link or a pipe under the file's name.
_READ_FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK if _IS_POSIX else 0


class Secret(NamedTuple):
    key: bytes
    path: Path

    def __repr__(self) -> str:
        return f"<the secret in {self.path}>"


def _in_home() -> Path:
    return platformdirs.user_state_path("stillflow", appauthor=False) / "cluster-secret"


def _in_temporary_folder() -> Path:
    return Path(tempfile.gettempdir(), f"stillflow-cluster-secret-{os.geteuid() if _IS_POSIX else 'user'}")


def _create(path: Path) -> None:
    """A link appears whole and never replaces a file, so tasks that start at once agree on one secret."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as file, contextlib.suppress(FileExistsError):
        file.write(secrets.token_bytes(_SIZE))
        file.flush()
        os.fsync(file.fileno())
        os.link(file.name, path)


def _read(path: Path) -> bytes:
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _READ_FLAGS)) as file:
        status = os.fstat(file.fileno())
        if _IS_POSIX and (status.st_uid != os.geteuid() or status.st_mode & 0o077):
            raise OSError(f"{path} is not private to this user")
        if status.st_size != _SIZE:
            raise OSError(f"{path} is damaged")
        return file.read()


def user_secret() -> Secret:
    """From the first of two places that can keep one. All of a user's tasks thus choose alike."""
    failures = []
    for place in _in_home, _in_temporary_folder:
        try:
            path = place()
            if not os.path.lexists(path):
                _create(path)
            return Secret(_read(path), path)
        except (OSError, RuntimeError) as error:  # the latter for a user without a home
            failures.append(str(error))
    raise FailedPreconditionError.of(
        f"A cluster needs a private file for this user's secret, but: {'; '.join(failures)}.\n"
        "Point XDG_STATE_HOME at a folder that you can write, or use `stillflow run --credentials FILE`."
    )
