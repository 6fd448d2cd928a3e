"""A transport for Dask: TCP whose ends first prove that they hold one secret, and read no message before.

It is for loopback, where other users can connect and listen, but cannot see or alter a connection.
TLS would do too, and doubles the cost of a step that sends a few megabytes.
"""

import asyncio
import hmac
import secrets
from typing import Any

from distributed.comm.core import CommClosedError, FatalCommClosedError
from distributed.comm.registry import backends
from distributed.comm.tcp import TCPBackend, TCPConnector, TCPListener
from tornado.iostream import IOStream

SCHEME = "stillflow"
_GREETING = b"STILLFL1"
_NONCE_SIZE = 32
# A peer that proves nothing must not hold a file descriptor for ever.
_PATIENCE_SECONDS = 60


def _proof(secret: bytes, role: str, nonces: bytes, client: Any, server: Any) -> bytes:
    """The role keeps a proof from being sent back, and the addresses keep it from being passed on."""
    return hmac.digest(secret, f"{role} {client[:2]} {server[:2]} ".encode() + nonces, "sha256")


async def _expect(stream: IOStream, wanted: bytes) -> None:
    if not hmac.compare_digest(await stream.read_bytes(len(wanted)), wanted):
        raise PermissionError("The peer does not hold the secret.")


async def _as_client(stream: IOStream, secret: bytes) -> None:
    ends = stream.socket.getsockname(), stream.socket.getpeername()
    nonces = secrets.token_bytes(_NONCE_SIZE)
    await stream.write(_GREETING + nonces)
    nonces += await stream.read_bytes(_NONCE_SIZE)
    await stream.write(_proof(secret, "client", nonces, *ends))
    await _expect(stream, _proof(secret, "server", nonces, *ends))


async def _as_server(stream: IOStream, secret: bytes) -> None:
    ends = stream.socket.getpeername(), stream.socket.getsockname()
    await _expect(stream, _GREETING)
    nonces = await stream.read_bytes(_NONCE_SIZE) + secrets.token_bytes(_NONCE_SIZE)
    await stream.write(nonces[_NONCE_SIZE:])
    await _expect(stream, _proof(secret, "client", nonces, *ends))
    await stream.write(_proof(secret, "server", nonces, *ends))


class _Connector(TCPConnector):
    async def connect(self, address: str, deserialize: bool = True, **arguments: Any) -> Any:
        comm = await super().connect(address, deserialize)
        try:
            await _as_client(comm.stream, arguments["secret"])
        except BaseException as error:
            comm.abort()
            if isinstance(error, OSError):
                raise FatalCommClosedError(str(error)) from None
            raise
        return comm


class _Listener(TCPListener):
    def __init__(self, *arguments: Any, secret: bytes, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._secret = secret

    async def on_connection(self, comm: Any, handshake_overrides: dict[str, Any] | None = None) -> None:
        """Dask's own handshake is already a message, which may hold a pickle."""
        try:
            await asyncio.wait_for(_as_server(comm.stream, self._secret), _PATIENCE_SECONDS)
        except OSError as error:
            comm.abort()
            raise CommClosedError(str(error)) from None
        await super().on_connection(comm, handshake_overrides)


class _Backend(TCPBackend):
    def get_connector(self) -> _Connector:
        return _Connector()

    def get_listener(self, loc: str, handle_comm: Any, deserialize: bool, **arguments: Any) -> _Listener:
        return _Listener(loc, handle_comm, deserialize, **arguments)


backends[SCHEME] = _Backend()
