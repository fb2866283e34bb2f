"""`numdip sync` to a real PostgreSQL, which runs unprivileged."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from programs import free_port, run, running, wait_until

TEXT_KEYS = ["--key", "id", "--match", "text"]


@pytest.fixture(scope="module")
def server():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        owner = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            owner["user"] = "nobody"
        port, log = free_port(socket.SOCK_STREAM), Path(folder, "postgres.log")
        run(programs / "initdb", "-U", "test", "-E", "UTF8", "--no-sync", "data", **owner)
        options = ["-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with running(programs / "postgres", *options, log=log, **owner):
            wait_until(lambda: "ready to accept" in log.read_text())
            yield f"postgres://test@127.0.0.1:{port}"


@pytest.fixture
def url(server):
    name = f"test_{uuid.uuid4().hex}"
    sql(f"{server}/postgres", f"CREATE DATABASE {name}")
    return f"{server}/{name}"


def sql(url, statement):
    return run("psql", "-XAtq", "-vON_ERROR_STOP=1", url, "-c", statement).stdout.strip()


def rows(url, table):
    query = f"SELECT jsonb_object_agg(key, to_jsonb(t) - 'key' - 'changed_at') FROM {table} t"
    return json.loads(sql(url, query))


def sync(numdip, url, table, *options):
    summary = json.loads(numdip("sync", table, url, "--json", *options).stdout)
    return summary["written"], summary["deleted"]


def deliver(numdip, *records):
    lines = "".join(json.dumps(record) + "\n" for record in records)
    numdip.load("sites", lines, *TEXT_KEYS)


def test_only_changes_are_sent(numdip, url):
    deliver(numdip, {"id": "a", "n": "1"}, {"id": "b", "n": "2"}, {"id": "c", "n": "3"})
    assert sync(numdip, url, "sites") == (3, 0)
    assert sync(numdip, url, "sites") == (0, 0)
    untouched = "SELECT xmin, changed_at FROM sites WHERE key = 'a'"
    before = sql(url, untouched)
    deliver(numdip, {"id": "a", "n": "1"}, {"id": "b", "n": "9"}, {"id": "c", "n": "3"})
    deliver(numdip, {"id": "a", "n": "1"}, {"id": "b", "n": "8"}, {"id": "d", "prices": [1.50]})
    assert sync(numdip, url, "sites") == (2, 1)
    assert sql(url, untouched) == before
    assert rows(url, "sites") == {
        "a": {"n": "1", "prices": None},
        "b": {"n": "8", "prices": None},
        "d": {"n": None, "prices": [1.5]},
    }
    numdip("rollback", "sites", 1)
    assert sync(numdip, url, "sites") == (2, 1)
    assert sorted(rows(url, "sites")) == ["a", "b", "c"]


def test_names_and_values_stay_text(numdip, url):
    name, value = 'x"); DROP TABLE sites; --', "'\t\\N\r\n\\.\né"
    deliver(numdip, {"id": "o'k", name: value, "key": "own"})
    sync(numdip, url, "sites", "--into", 'a"b')
    (row,) = rows(url, '"a""b"').items()
    assert row[0] == "o'k"
    assert row[1][name] == value
    assert "own" in row[1].values()


def test_a_table_of_someone_else_is_left_alone(numdip, url):
    sql(url, "CREATE TABLE ported AS SELECT 'mine' AS key")
    for options in ([], ["--restart"]):
        assert "--into" in numdip("sync", "ported", url, *options, code=2).stderr
    assert rows(url, "ported") == {"mine": {}}


def test_a_table_made_anew_needs_a_restart(numdip, url):
    sync(numdip, url, "ported")
    numdip("drop", "ported")
    numdip.load("ported", "number,lrn\n+12025550150,1\n", "--key", "number")
    assert "--restart" in numdip("sync", "ported", url, code=2).stderr
    sync(numdip, url, "ported", "--restart")
    assert list(rows(url, "ported")) == ["+12025550150"]


def test_a_sync_that_is_killed_loses_and_repeats_nothing(numdip, url):
    deliver(numdip, {"id": "a", "n": "1"}, {"id": "b", "n": "2"})
    sync(numdip, url, "sites")
    deliver(numdip, {"id": "a", "n": "5"})
    # The deletion comes after the update, so this holds the sync half done.
    stall = "BEGIN PERFORM pg_sleep(2); RETURN OLD; END"
    sql(url, f"CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS '{stall}'")
    sql(url, "CREATE TRIGGER stall BEFORE DELETE ON sites FOR EACH ROW EXECUTE FUNCTION stall()")
    with subprocess.Popen(numdip.command("sync", "sites", url)) as first:
        wait_until(lambda: sql(url, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        first.kill()
    assert rows(url, "sites") == {"a": {"n": "1"}, "b": {"n": "2"}}
    assert sync(numdip, url, "sites") == (1, 1)
    assert rows(url, "sites") == {"a": {"n": "5"}}


def test_a_version_that_a_restored_store_made_is_not_taken_for_the_one_synced(numdip, url):
    store, backup = numdip.folder / "store", numdip.folder / "backup"
    shutil.copytree(store, backup)
    numdip.load("ported", "number,lrn\n2025550143,1\n", "--merge")
    numdip("sync", "ported", url)
    shutil.rmtree(store)
    backup.rename(store)
    numdip.load("ported", "number,lrn\n2025550143,2\n", "--merge")
    assert "--restart" in numdip("sync", "ported", url, code=2).stderr
