"""Starts the actor of a task, and knows those that this process serves."""

import asyncio
import atexit
import os
import socket

from stillflow.base.errors import UnknownError
from stillflow.runtime.cluster import network, trust
from stillflow.runtime.cluster.actor import Actor
from stillflow.runtime.cluster.tasks import Membership, join_address, split_address

_LAST_REPLIES_SECONDS = 0.1
_SERVED: dict[tuple[str, int], Actor] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_SERVED.clear)


@atexit.register
def _send_last_replies() -> None:
    """A server often ends because of a call, such as one that fills its queue of finished workers."""
    if _SERVED:
        network.submit(asyncio.sleep(_LAST_REPLIES_SECONDS)).result()


def serve(actor: Actor) -> int:
    """Listens on the task's address for the rest of the process's life, and gives the port."""
    own, addresses = actor.membership
    try:
        endpoint = trust.endpoint(addresses[own])
        port = network.submit(network.serve(actor.handlers(), endpoint)).result()
    except OSError as error:
        raise UnknownError.of(
            f"Could not start gRPC server: {own} cannot listen on {addresses[own]}: {error.strerror}. "
            "That must be an address of this machine, with a port that no other task or earlier run holds."
        ) from None
    actor.membership = Membership(
        own, {**addresses, own: join_address(split_address(addresses[own])[0], port)}
    )
    _SERVED[endpoint.ip, port] = actor
    return port


def served_here(address: str) -> Actor | None:
    try:
        return _SERVED.get(trust.resolve(address))
    except socket.gaierror:
        return None
