"""`active: false` on one server process ends what the person has open on another."""

import base64
import socket
import struct

import pytest

from tests.support.cluster import Cluster
from tests.support.doors import in_background
from tests.support.in_process import eventually
from tests.support.machines import Machine, ending
from tests.support.scim import Provider
from tests.support.services import services

# Well under the 30 seconds and more after which each would look again by itself.
AT_ONCE = 10


@pytest.fixture
def cluster(tmp_path):
    with services() as backing, Cluster(tmp_path, *backing, migrated=True, SWITCHBOARD_METRICS_TOKEN="m") as cluster:
        yield cluster


def open_page_socket(owner):
    connection = socket.create_connection(("127.0.0.1", owner.site.port), timeout=AT_ONCE)
    connection.sendall(
        f"GET /ws/ HTTP/1.1\r\nHost: 127.0.0.1:{owner.site.port}\r\nOrigin: {owner.site.url}\r\n"
        f"Cookie: sessionid={owner.pages.http.cookies['sessionid']}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {base64.b64encode(bytes(16)).decode()}\r\n\r\n".encode()
    )
    read_until(connection, b'{"prompts"')
    return connection


def read_until(connection, wanted):
    received = b""
    while wanted not in received:
        more = connection.recv(4096)
        assert more, received
        received += more


def is_waiting(server, gauge):
    return f"\nswitchboard_{gauge} 1" in server.http.get("/metrics", headers={"authorization": "Bearer m"}).text


def test_deactivation_ends_listens_sockets_and_monitors_on_another_process(cluster, tmp_path):
    first, second = cluster.servers
    maya = second.person("Maya")
    noor, provider = maya.colleague("Noor"), Provider(maya)
    provider.site = first
    her, listener = provider.user(noor.email), noor.agent("listener")
    (tmp_path / "home").mkdir()
    machine = Machine(tmp_path / "home", noor.agent("watched"))
    monitor = machine.background(machine.monitor("run"))
    try:
        eventually(lambda: is_waiting(second, "idle_monitors"))
        listening = in_background(listener.call, "listen", wait_seconds=50)
        eventually(lambda: is_waiting(second, "parked_polls"))
        with open_page_socket(noor) as page:
            assert provider.replace(her, active=False).json()["active"] is False

            read_until(page, b"\x88\x02" + struct.pack("!H", 4401))  # a close frame: signed out
        assert "unauthorized" in str(listening.exception(AT_ONCE))
        monitor.process.wait(AT_ONCE)
        assert "suspended" in ending(monitor)[1]
    finally:
        monitor.kill()

    provider.replace(her, active=True)
    assert listener.whoami()["name"] == "listener"
    assert provider.token not in first.output and "Traceback" not in first.output + second.output
