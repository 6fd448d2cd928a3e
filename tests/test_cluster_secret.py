"""Without credentials, only the same user is heard. Each peer here is one that the test starts."""

import asyncio
import contextlib
import os
import socket
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed.comm import connect, listen
from distributed.protocol import to_serialize

import stillflow as tf
from stillflow.runtime.cluster import network
from stillflow.runtime.cluster.user_secret import user_secret
from tests.programs import launch, output

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It moves the secret by XDG_STATE_HOME.")


class Trace:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.fixture(autouse=True)
def places(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))


def new_task():
    return int(tf.train.Server.create_local_server().target.rpartition(":")[2])


def assert_is_refused(port):
    with pytest.raises(tf.errors.UnauthenticatedError, match="cluster-secret"):
        tf.Session(f"grpc://localhost:{port}").run(tf.constant(1))


@pytest.mark.parametrize("scheme", ["tcp", "stillflow"])
def test_a_task_reads_not_even_a_handshake_without_the_secret(tmp_path, scheme):
    port, trace = new_task(), tmp_path / "unpickled"

    def greet(scheme, secret):
        hello = {"extra": to_serialize(Trace(trace))}

        async def work():
            comm = await connect(f"{scheme}://127.0.0.1:{port}", handshake_overrides=hello, secret=secret)
            await comm.write({"op": "ping", "parcel": []})
            await comm.read()
            comm.abort()

        network.submit(work()).result()

    with pytest.raises(OSError):
        greet(scheme, bytes(32))
    assert not trace.exists()
    greet("stillflow", user_secret().key)
    assert trace.exists()


def test_a_session_reads_nothing_from_another_users_task(tmp_path):
    async def reply(comm):
        await comm.read()
        await comm.write(network.wrap(Trace(tmp_path / "unpickled")))

    async def impostor():
        return await listen("stillflow://127.0.0.1:0", reply, secret=bytes(32))

    assert_is_refused(network.submit(impostor()).result().get_host_port()[1])
    assert not (tmp_path / "unpickled").exists()


async def pipe(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while not reader.at_eof():
            writer.write(await reader.read(1024))


@pytest.mark.parametrize("trick", ["echo", "relay"])
def test_a_proof_can_be_neither_sent_back_nor_passed_on(trick):
    port = new_task()

    async def echo(reader, writer):
        writer.write((await reader.readexactly(40))[8:])
        await pipe(reader, writer)

    async def relay(reader, writer):
        from_task, to_task = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, to_task), pipe(from_task, writer))

    listener = socket.create_server(("127.0.0.1", 0))
    network.submit(asyncio.start_server(echo if trick == "echo" else relay, sock=listener)).result()
    assert_is_refused(listener.getsockname()[1])


def test_tasks_that_start_at_once_make_one_private_secret():
    together = threading.Barrier(8)

    def first_use(_):
        together.wait()
        return user_secret()

    with ThreadPoolExecutor(8) as threads:
        (secret,) = set(threads.map(first_use, range(8)))
    assert list(secret.path.parent.iterdir()) == [secret.path]
    assert secret.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("spoil", [lambda path: path.chmod(0o644), lambda path: path.write_bytes(b"")])
def test_a_secret_that_others_can_read_or_guess_is_not_used(tmp_path, spoil):
    spoil(user_secret().path)
    spare = user_secret()
    assert spare.path.parent == tmp_path / "tmp"
    assert user_secret() == spare
    spoil(spare.path)
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"cluster-secret.* is (not private|damaged)"):
        tf.train.Server.create_local_server()


def test_a_cluster_needs_no_home_and_imports_nothing_from_the_temporary_folder(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "tmp" / "dask-scratch-space").mkdir()
    (tmp_path / "tmp" / "dask-scratch-space" / "crick.py").write_text("print('imported')")
    source = """
        import tensorflow as tf
        (worker,), _ = tf.test.create_local_cluster(1, 1)
        with tf.device("/job:ps"):
            print(tf.Session(worker.target).run(tf.Variable(3).initialized_value()))
    """
    variables = {"XDG_STATE_HOME": str(tmp_path / "file" / "state"), "TMPDIR": str(tmp_path / "tmp")}
    assert output(launch(tmp_path, source, **variables)) == ["3"]
