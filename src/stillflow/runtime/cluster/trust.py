"""Whom a process will talk to. A peer can run code in it, so each must first prove itself."""

import ipaddress
import os
import socket
import ssl
from pathlib import Path
from typing import Any, NamedTuple

from distributed.security import Security

from stillflow.base.environment import is_on
from stillflow.base.errors import FailedPreconditionError, UnauthenticatedError
from stillflow.runtime.cluster import challenge
from stillflow.runtime.cluster.tasks import join_address, split_address
from stillflow.runtime.cluster.user_secret import Secret, user_secret

CREDENTIALS = "STILLFLOW_CREDENTIALS"
TRUSTED_NETWORK = "STILLFLOW_TRUSTED_NETWORK"


class Endpoint(NamedTuple):
    """An address with its host resolved, so that Dask uses the very one that was checked."""

    ip: str
    port: int
    security: Security | None = None
    secret: Secret | None = None

    @property
    def uri(self) -> str:
        plain = challenge.SCHEME if self.secret else "tcp"
        return f"{'tls' if self.security else plain}://{join_address(self.ip, self.port)}"

    @property
    def proof(self) -> str:
        """What this process shows its peers, in words."""
        if self.security:
            return f"the credentials in {os.environ.get(CREDENTIALS)}"
        return f"the secret in {self.secret.path}" if self.secret else "nothing, as on a trusted network"

    def listen_args(self) -> dict[str, Any]:
        return self.security.get_listen_args("worker") if self.security else self._secret_args()

    def connection_args(self) -> dict[str, Any]:
        return self.security.get_connection_args("worker") if self.security else self._secret_args()

    def _secret_args(self) -> dict[str, Any]:
        return {"secret": self.secret.key} if self.secret else {}


def write_credentials(path: Path) -> None:
    """A new key with a certificate that signs itself. Whoever holds the file is a member."""
    made = Security.temporary()
    with open(path, "x", encoding="ascii", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(made.tls_worker_key + made.tls_worker_cert)


def _security() -> Security | None:
    if not (path := os.environ.get(CREDENTIALS)):
        return None
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(path)
    except OSError as error:
        cause = "it holds no key and certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UnauthenticatedError.of(
            f"The cluster's credentials cannot be read from {path}: {cause}. "
            "`stillflow credentials FILE` makes such a file."
        ) from None
    return Security(require_encryption=True, tls_ca_file=path, tls_worker_cert=path)


def resolve(address: str) -> tuple[str, int]:
    """Prefers IPv4, so that every task reads `localhost` alike."""
    host, port = split_address(address)
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0]), port


def endpoint(address: str) -> Endpoint:
    """Raises unless it is safe to listen on this address, or to connect to it."""
    found = Endpoint(*resolve(address), _security())
    if found.security or is_on(TRUSTED_NETWORK):
        return found
    if not ipaddress.ip_address(found.ip).is_loopback:
        raise FailedPreconditionError.of(
            f"{address} is not a loopback address, and whoever can reach a task can run code in it.\n"
            "Run `stillflow credentials cluster.pem` once, copy that file to every machine, and start each "
            f"task with `stillflow run --credentials cluster.pem` (or set {CREDENTIALS}).\n"
            "If nobody else can reach this network, `stillflow run --trusted-network` "
            f"(or {TRUSTED_NETWORK}=1) goes without."
        )
    return found._replace(secret=user_secret())
