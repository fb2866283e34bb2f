"""Publishing to MinIO, and following from it."""

import json
import os
import random
import re
import subprocess
from urllib.request import urlopen

from programs import Numdip, wait_until
from storage import KEY, SECRET

URL = "s3://bucket/site one"


def elsewhere(numdip, name):
    (numdip.folder / name).mkdir()
    return Numdip(numdip.folder / name)


def test_a_server_follows_through_an_outage(numdip, minio):
    replica = elsewhere(numdip, "replica")

    def publish(lrn):
        numdip.load("ported", f"number,lrn\n2025550143,{lrn}\n", "--merge")
        numdip("publish", URL)

    def served():
        with urlopen(f"http://127.0.0.1:{ports['http']}/v1/lookup/ported/2025550143") as reply:
            return json.load(reply)["record"]["lrn"]

    with minio.running() as storage:
        publish("1")
        with replica.serving("", "--follow", URL, "--every", "100ms") as ports:
            assert served() == "1"
            storage.kill()
            wait_until(lambda: "cannot follow" in (replica.folder / "numdip.log").read_text())
            assert served() == "1"
            with minio.running():
                publish("2")
                wait_until(lambda: served() == "2")
    with replica.serving("", "--follow", URL) as ports:
        assert served() == "2"


def test_a_large_table_goes_in_parts_and_then_only_its_delta(numdip, minio):
    replica, values = elsewhere(numdip, "replica"), random.Random(1)

    def rows(count):
        return "id,v\n" + "".join(f"{it},{values.randbytes(600).hex()}\n" for it in range(count))

    with minio.running():
        sizes = []
        for count in (16_000, 160):
            numdip.load("wide", rows(count), "--key", "id", "--match", "text", "--merge")
            numdip("publish", URL)
            sizes.append(json.loads(replica("follow", URL, "--once", "--json").stdout)["bytes"])
    assert sizes[0] > 8 << 20 and sizes[1] < sizes[0] / 25
    assert replica("export", "wide").stdout == numdip("export", "wide").stdout


def test_of_racing_publishers_one_wins(numdip, minio):
    stores = [elsewhere(numdip, f"store{it}") for it in range(6)]
    for number, store in enumerate(stores):
        store.load("t", f"id,v\nx,{number}\n", "--key", "id", "--match", "text")
    with minio.running():
        for race in range(5):
            commands = [store.command("publish", f"{URL}/{race}") for store in stores]
            racing = [subprocess.Popen(it, stderr=subprocess.PIPE, text=True) for it in commands]
            told = ["another publisher" in it.communicate()[1] for it in racing]
            assert [it.returncode for it in racing] == [2 * it for it in told]
            assert told.count(False) == 1
            numdip("follow", f"{URL}/{race}", "--once")
            assert numdip("export", "t").stdout == f"key,v\nx,{told.index(False)}\n"


def test_a_damaged_object_is_refused_until_it_is_published_again(numdip, minio):
    replica = elsewhere(numdip, "replica")
    with minio.running():
        numdip("publish", "s3://bucket")
        for key in re.findall(r"<Key>(files/[^<]*)", minio.request("")):
            minio.put(key, "garbage")
        assert "is damaged" in replica("follow", "s3://bucket", "--once", code=2).stderr
        assert replica("tables").stdout.count("\n") == 1
        numdip("publish", "s3://bucket")
        replica("follow", "s3://bucket", "--once")
    assert replica("export", "ported").stdout == numdip("export", "ported").stdout


def test_refusals_show_no_secret(numdip, minio):
    with minio.running():
        for wrong in ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, {"AWS_SESSION_TOKEN": "hunter2"}):
            said = numdip("publish", URL, code=2, env=os.environ | wrong).stderr
            assert "s3://bucket" in said
            assert not any(secret in said for secret in (KEY, SECRET, "hunter2"))
        bare = {"AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"]}
        # Should the refusal ever be lost, the request for credentials stays on loopback.
        bare["AWS_METADATA_ENDPOINT"] = bare["AWS_ENDPOINT_URL"]
        assert "AWS_ACCESS_KEY_ID" in numdip("publish", URL, code=2, env=bare).stderr
