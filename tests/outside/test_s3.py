"""Two servers that share no folder, and keep their files in a real S3 server (SeaweedFS) on loopback."""

import contextlib
import json
import random
from pathlib import Path
from urllib.parse import quote

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.cluster import frozen
from tests.support.doors import App, code_of, together
from tests.support.in_process import eventually
from tests.support.processes import Process, Server, free_port, require
from tests.support.samples import PASSWORD, SECRET, picture
from tests.support.services import services

TOOLS = Path(__file__).parents[2] / ".venv/tools/bin"
KEY, SECRET_KEY = "made-up-key", "made/up+secret"
LARGE = random.Random(1).randbytes(20_000_000)


class S3(Process):
    def __init__(self, folder):
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = {each: free_port() for each in names}
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET_KEY}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {"ip": "127.0.0.1", "dir": folder, "s3.config": folder / "s3.json", "s3.port.iceberg": 0}
        options |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 100, "volume.max": 20}
        options |= {"s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"}
        command = [require("weed", also_in=[TOOLS]), "server", "-s3", *(f"-{k}={v}" for k, v in options.items())]
        super().__init__(command, folder / "s3.log", cwd=folder)
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        session = boto3.Session(KEY, SECRET_KEY, region_name="us-east-1")
        once = Config(retries={"total_max_attempts": 1}, proxies={})
        self.bucket = session.resource("s3", endpoint_url=self.endpoint, config=once).Bucket("calls")

    def is_ready(self):
        assert self.process.poll() is None, self.output
        with contextlib.suppress(BotoCoreError, ClientError):
            self.bucket.create()
        with contextlib.suppress(BotoCoreError, ClientError):
            return self.bucket.put_object(Key="ready", Body=b"x" * 10_000).delete()

    def url(self, secret=SECRET_KEY, bucket="calls"):
        return f"s3://{KEY}:{quote(secret, safe='')}@{bucket}/kept?endpoint={self.endpoint}&region=us-east-1"

    def files(self):
        return {each.key.removeprefix("kept/") for each in self.bucket.objects.all()}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # here and in the servers, whatever becomes of the keys
        patch.setenv("no_proxy", "127.0.0.1")
        server = S3(tmp_path_factory.mktemp("s3")).start()
        try:
            eventually(server.is_ready, 120)
            yield server
        finally:
            server.kill()


@pytest.fixture(scope="module")
def servers(s3, tmp_path_factory):
    with services("-c", "fsync=off") as (postgres, redis), contextlib.ExitStack() as running:
        shared = {
            "DATABASE_URL": postgres.migrated_database(),
            "REDIS_URL": redis.url,
            "SWITCHBOARD_FILES_URL": s3.url(),
        }
        shared |= {"SWITCHBOARD_SECRET_KEY": "shared" * 9, "SWITCHBOARD_LOG_LEVEL": "info"}
        both = [running.enter_context(Server(tmp_path_factory.mktemp("server"), **shared)) for _ in range(2)]
        yield both
        for server in both:
            assert not (server.data / "files").exists()
            assert not any(each in server.output for each in (KEY, "up+secret", "up%2Bsecret", "/bytes/", "Traceback"))


@pytest.fixture
def chats(servers, request):
    """On a call, each through its own server."""
    owner = servers[0].person(request.node.name[-20:].replace("_", ""))
    speaker, listener = owner.agent("speaker"), owner.agent("listener")
    speaker.calls(listener)
    return speaker, listener.through(App(servers[1], listener.app.token))


def test_a_file_uploaded_on_one_server_is_read_on_the_other(servers, chats):
    speaker, listener = chats
    contents = {"large": LARGE, "empty": b"", "notes": "行\n".encode() * 9_000, "picture": picture((20, 20))}
    files = {name: speaker.upload(name, content) for name, content in contents.items()}
    speaker.say("Here", files=list(files.values()))

    assert listener.file(id=files["large"])["download_url"].startswith(servers[1].url)
    assert together(*[lambda: listener.download(files["large"]) == LARGE] * 3) == [True] * 3
    assert {name: listener.download(file) for name, file in files.items()} == contents
    assert listener.file(id=files["notes"], offset=17_996)["content"] == "行\n行\n"
    assert "next" not in listener.file(id=files["picture"], offset=0), "it is shown"


def test_a_secret_leaves_the_bucket_when_it_is_redacted_or_dropped(s3, chats):
    speaker, listener = chats
    before = s3.files()
    for decision in ("redact", "deny"):
        speaker.say(decision, files=[speaker.upload(".env", f"url={SECRET}\n".encode())])
        speaker.owner.decide(decision)

    [[copy]] = [item["data"]["files"] for item in listener.items()]
    assert s3.files() - before == {copy["id"]}
    assert b"[redacted]" in (content := listener.download(copy["id"])) and PASSWORD.encode() not in content


def test_verify_record_names_what_was_changed_in_the_bucket(s3, servers, chats):
    speaker, _ = chats
    changed, removed, intact = files = [speaker.upload(name, b"one") for name in "abc"]
    speaker.say("Here", files=files)
    assert "intact" in servers[1].command("verify_record")

    s3.bucket.put_object(Key=f"kept/{changed}", Body=b"two")
    s3.bucket.Object(f"kept/{removed}").delete()

    done = servers[1].run("verify_record")
    assert done.returncode == 1 and intact not in done.stdout
    assert {(line.split()[1], line.split()[-1]) for line in done.stdout.splitlines()} == {
        (changed, "changed."),
        (removed, "missing."),
    }


def test_while_s3_is_frozen_calls_go_on_and_files_are_refused_until_it_is_back(s3, servers, chats):
    (speaker, listener), http = chats, servers[0].http
    sent, begun = speaker.upload("sent", b"sent"), speaker.file(name="late")
    download = speaker.file(id=sent)["download_url"]

    with frozen(s3):
        assert speaker.say("Here", files=[sent])["status"] == "delivered"
        put, got, read, verified = together(
            lambda: http.put(begun["upload_url"], content=b"late"),
            lambda: http.get(download),
            lambda: listener.refused("file", id=sent),
            lambda: servers[1].run("verify_record"),
        )

    assert code_of(put) == code_of(got) == (503, "unavailable") and "storage for files" in read["message"]
    assert verified.returncode == 1 and "incomplete" in verified.stderr
    assert http.put(begun["upload_url"], content=b"late").status_code == 200
    assert (speaker.download(begun["file_id"]), listener.download(sent)) == (b"late", b"sent")


def test_the_doctor_tries_the_bucket_and_prints_no_key(s3, tmp_path):
    closed = s3.url().replace(s3.endpoint, Server(tmp_path).url)
    for url, level in [
        (s3.url(), "ok"),
        (s3.url(secret="wrong+secret"), "failure"),
        (s3.url(bucket="absent"), "failure"),
        (closed, "failure"),
    ]:
        server = Server(tmp_path, SWITCHBOARD_FILES_URL=url)
        done = server.run("doctor", "--port", str(server.port))
        assert f"{level:9}Files" in done.stdout, done.stdout
        assert not any(each in done.stdout + done.stderr for each in (KEY, "+secret", "%2Bsecret"))


def test_a_backup_takes_the_files_out_of_the_bucket(s3, tmp_path):
    with Server(tmp_path, SWITCHBOARD_FILES_URL=s3.url()) as server:
        file = server.person("Maya").agent("planner").upload("large", LARGE)
        server.command("backup", tmp_path / "backup")
    assert (tmp_path / "backup/files" / file).read_bytes() == LARGE


def test_a_versioned_bucket_keeps_no_dropped_file(s3, chats):
    """Amazon's "Deleting object versions": a plain DELETE only adds a marker."""
    speaker, _ = chats
    s3.bucket.Versioning().enable()
    speaker.say("Here", files=[file := speaker.upload(".env", f"url={SECRET}\n".encode())])
    assert list(s3.bucket.object_versions.filter(Prefix=f"kept/{file}"))
    speaker.owner.decide("deny")
    assert not list(s3.bucket.object_versions.filter(Prefix=f"kept/{file}"))
