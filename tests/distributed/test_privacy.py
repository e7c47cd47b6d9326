"""The cluster that gpustat starts is closed to whoever lacks its credentials."""

import os
import signal
import socket
import ssl
from contextlib import suppress

import dask
import distributed
import psutil
import pytest

import gpustat as gs
from tests.support.distributed import eventually


def listening(processes):
    connections = [connection for process in processes for connection in process.net_connections()]
    return {
        tuple(connection.laddr)
        for connection in connections
        if connection.status == psutil.CONN_LISTEN
    }


def reply(address, context):
    """What a server sends first. Dask's greets any peer that it accepts."""
    with socket.create_connection(address, timeout=30) as plain:
        with suppress(ssl.SSLError, ConnectionError):
            if context is None:
                plain.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                return plain.recv(64)
            with context.wrap_socket(plain) as secured:
                return secured.recv(64)
        return b""


def unauthorised_contexts():
    """TLS with no certificate, and with another cluster's. Neither checks the server's."""
    other = distributed.Security.temporary().get_connection_args("client")["ssl_context"]
    for context in (ssl.create_default_context(), other):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        yield context


@pytest.fixture
def new_cluster(tmp_path, monkeypatch):
    """A client of a new cluster, and what listened before it. Its files are in `tmp_path`."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    earlier = listening([psutil.Process()])
    with (
        dask.config.set({"temporary-directory": str(tmp_path)}),
        gs.distributed.local_cluster(["cpu"]) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client, earlier


def test_every_port_asks_for_the_credentials(new_cluster, tmp_path):
    client, earlier = new_cluster
    [first] = client.run(os.getpid).values()
    os.kill(first, signal.SIGKILL)  # its replacement must be as private
    eventually(lambda: first not in {item.pid for item in client.cluster.workers.values()})
    eventually(lambda: len(client.nthreads()) == 1)
    worker = client.submit(os.getpid).result()
    assert worker != first

    ports = listening([psutil.Process(), psutil.Process(worker)]) - earlier
    [nanny] = client.cluster.workers.values()
    named = [client.scheduler.address, nanny.address, nanny.worker_address]
    assert {f"tls://{host}:{port}" for host, port in ports} == set(named)
    assert {host for host, _ in ports} == {"127.0.0.1"}
    member = client.cluster.security.get_connection_args("client")["ssl_context"]
    for address in ports:
        assert reply(address, member)
        assert b"HTTP" not in reply(address, None)
        assert [reply(address, context) for context in unauthorised_contexts()] == [b"", b""]

    files = [item for item in tmp_path.rglob("*") if item.is_file()]
    assert not [item for item in files if b"PRIVATE KEY" in item.read_bytes()]
    assert not client.dashboard_link
    assert "tls://" in client._repr_html_()  # notebooks show it
