"""The guarded client and the queue's fairness, against receivers on loopback."""

import contextlib
import socket
import ssl
import subprocess
from functools import partial

import pytest

from config.tasks import send_messages
from outbox import addresses, dispatcher, http
from outbox.failures import Failure, failure_for
from outbox.kinds import KINDS, Kind
from outbox.models import Message
from outbox.queue import enqueue, last_attempts
from tests.support.in_process import eventually, in_own_connection
from tests.support.processes import require
from tests.support.receivers import Receiver


def cause_of(url, **options):
    with pytest.raises(Failure) as raised:
        http.request("POST", url, body=b"{}", **options)
    return raised.value.cause


def test_only_public_addresses_count_as_public():
    private = "10.1.2.3 127.0.0.1 169.254.1.1 100.64.0.1 192.0.0.8 224.0.0.1 0.0.0.0 255.255.255.255 :: ::1 fe80::1"
    private += " fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1"

    assert [each for each in private.split() if addresses.is_public(each)] == []
    assert addresses.is_public("93.184.215.14") and addresses.is_public("2606:2800:21f::1")


def test_a_private_host_is_reached_only_under_a_listed_name(settings):
    with Receiver() as receiver:
        for host in ("127.0.0.1", "localhost", "127.1", "2130706433", "[::ffff:127.0.0.1]"):
            assert {cause_of(f"{scheme}://{host}:{receiver.port}/") for scheme in ("http", "https")} == {"address"}
        settings.PRIVATE_HOSTS = ["127.0.0.1"]
        assert cause_of(f"http://localhost:{receiver.port}/") == "address" and not receiver.received

        assert http.request("POST", receiver.url).ok


def test_the_checked_address_is_used_and_the_certificate_must_match_the_name(tmp_path, monkeypatch):
    pem = tmp_path / "receiver.pem"
    options = "req -x509 -newkey ed25519 -nodes -subj /CN=hooks.test -addext subjectAltName=DNS:hooks.test"
    subprocess.run([require("openssl"), *options.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
    asked, resolve = [], socket.getaddrinfo

    def resolve_to_loopback(host, *arguments, **options):
        asked.append(host)
        return resolve("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_to_loopback)
    monkeypatch.setattr(addresses, "is_public", lambda address: True)
    with Receiver(tls=tls) as receiver:
        assert cause_of(f"https://hooks.test:{receiver.port}/") == "tls"  # nobody vouches for it yet
        monkeypatch.setattr(http, "tls_context", lambda: ssl.create_default_context(cafile=pem))
        assert cause_of(f"https://other.test:{receiver.port}/") == "tls"
        asked.clear()

        assert http.request("POST", f"https://hooks.test:{receiver.port}/").ok

    assert asked.count(b"hooks.test") == 1 and receiver.received[0].headers["host"] == f"hooks.test:{receiver.port}"


def test_no_reply_can_keep_a_sender(settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with Receiver() as receiver:
        receiver.script = ["endless", (302, {"Location": receiver.url}, b"")]
        endless = http.request("POST", receiver.url, most_bytes=1000)
        assert (endless.ok, endless.is_whole, len(endless.body)) == (True, False, 1000)
        assert http.request("POST", receiver.url).status == 302 and len(receiver.received) == 2

        for receiver.answer in ("hang", "drip"):
            assert cause_of(receiver.url, seconds=0.3) == "timeout"
    assert cause_of(receiver.url) == "connection"


@pytest.fixture
def post(site, settings, monkeypatch):
    """Queues a plain POST."""

    def send(url):
        if not (reply := http.request("POST", url, seconds=120)).ok:
            raise failure_for(reply)

    def post(organisation, destination, url):
        enqueue(Message(organisation_id=organisation, kind="post", destination=destination, data={"url": url}))

    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    monkeypatch.setitem(KINDS, "post", Kind(lambda messages: partial(send, messages[0].data["url"])))
    return post


def test_hung_receivers_take_only_their_organisations_share(post, monkeypatch):
    monkeypatch.setattr(dispatcher, "SENDERS", 20)
    with Receiver() as well, contextlib.ExitStack() as until_the_end:
        hung = until_the_end.enter_context(Receiver("hang"))
        for organisation in (1, 2):
            for n in range(12):
                post(organisation, f"hung:{organisation}-{n}", f"{hung.url}/{organisation}")
        worker = in_own_connection(send_messages)
        eventually(lambda: len(hung.received) == 10)

        post(3, "well:1", well.url)

        assert eventually(lambda: well.received) and not worker.done()
        assert sorted(each.path for each in hung.received) == ["/hook/1"] * 5 + ["/hook/2"] * 5
        Message.objects.all().delete()
    worker.result(60)


def test_a_refused_message_holds_up_no_other_and_is_given_up_after_three_days(post, clock):
    with Receiver(lambda request: 500 if request.path.endswith("bad") else 200) as receiver:
        post(1, "one:1", f"{receiver.url}/bad"), post(1, "one:1", f"{receiver.url}/good")
        for _ in range(25):
            send_messages(), clock.skip(hours=3, seconds=1)
        send_messages()

    assert [each.path for each in receiver.received[:3]] == ["/hook/bad", "/hook/good", "/hook/bad"]
    assert [each.outcome for each in last_attempts("one:1")] == ["failed"] + ["retrying"] * 19
    assert not Message.objects.exists()
