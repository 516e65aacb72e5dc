"""Several serving processes on one port, and the workers that take heavy jobs from them."""

import io
import os
import signal
from pathlib import Path

from PIL import Image

from tests.support.doors import in_background
from tests.support.in_process import eventually
from tests.support.processes import Server
from tests.support.services import services
from tests.support.traffic import traffic_on

SECRET = "postgres://app:hunter2@db/app"


def children_of(server, word):
    listed = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    pids = [int(pid) for file in listed for pid in file.read_text().split()]
    return [pid for pid in pids if word.encode() in Path(f"/proc/{pid}/cmdline").read_bytes()]


def has_ended(pid):
    return not Path(f"/proc/{pid}/cmdline").exists() or not Path(f"/proc/{pid}/cmdline").read_bytes()


def test_no_line_goes_astray_when_one_of_two_is_killed_and_none_outlives_the_first(tmp_path):
    with services("-c", "fsync=off") as (postgres, redis):
        shared = {
            "DATABASE_URL": postgres.migrated_database(),
            "REDIS_URL": redis.url,
            "SWITCHBOARD_RATE_LIMITS": "off",
        }
        with Server(tmp_path, "--processes", "2", SWITCHBOARD_SECRET_KEY="k" * 50, **shared) as server:
            with traffic_on([server, server]) as traffic:
                traffic.flows()
                os.kill(first := children_of(server, "serve")[0], signal.SIGKILL)
                (second,) = eventually(lambda: set(children_of(server, "serve")) - {first}, 30)
                traffic.flows()
            server.process.send_signal(signal.SIGSTOP)
            assert server.new_client().get("/accounts/login/").status_code == 200
        eventually(lambda: has_ended(second), 30)


def test_several_need_postgresql_and_redis(tmp_path):
    assert "REDIS_URL" in Server(tmp_path).migrated().run("serve", "--processes", "2").stderr


def test_heavy_work_goes_to_a_worker_and_a_killed_job_holds_its_line(server):
    maya = server.person("Maya")
    caller, callee = maya.agent("planner"), maya.agent("builder")
    caller.calls(callee), caller.say("Short")
    assert children_of(server, "spawn_main") == []
    assert caller.say("Log", artifact={"name": "log", "content": "word " * 9_000 + SECRET})["status"] == "held"
    maya.decide("deny")
    Image.new("RGB", (2_000, 10)).save(picture := io.BytesIO(), "PNG")
    assert maya.pages.get(f"/files/{caller.upload('wide.png', picture.getvalue())}/thumbnail/").status_code == 200
    (worker,) = children_of(server, "spawn_main")
    os.kill(worker, signal.SIGSTOP)
    uploading = in_background(caller.upload, "notes", b"word " * 9_000)
    os.kill(worker, signal.SIGKILL)
    assert caller.say("Notes", files=[uploading.result(30)])["status"] == "held"
    assert "could not be inspected in time" in maya.pages.text("/")
    maya.decide("deny")
    assert caller.say("Again", files=[caller.upload("notes", b"word " * 9_000)])["status"] == "delivered"
    (worker,) = children_of(server, "spawn_main")
    server.kill()
    eventually(lambda: has_ended(worker))
