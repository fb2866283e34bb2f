"""A Ballista scheduler and two workers, held to the local commands."""

import json
import os
import shlex
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

from programs import free_port, is_listening, run, running, wait_until

BINARY = os.environ["NUMDIP_CLUSTER"]
ENRICH = ["--from", "ported", "--by", "called", "--set", "lrn", "--add", "carrier_id"]


class Cluster:
    def __init__(self, numdip, stack, tls=()):
        self.folder, self.stack, self.port = numdip.folder, stack, free_port(socket.SOCK_STREAM)
        self.options = ["--scheduler", f"127.0.0.1:{self.port}", *tls]
        self.tls, self.workers = tls, []
        self.start_scheduler()
        for _ in range(2):
            self.start_worker()

    def start_scheduler(self):
        command = [BINARY, "scheduler", "--listen", f"127.0.0.1:{self.port}", *self.tls]
        self.scheduler = self.stack.enter_context(running(*command, log=self.folder / "sched.log"))
        wait_until(lambda: is_listening(self.port))

    def start_worker(self):
        """Each has a working folder of its own, so that no relative path can reach the client's."""
        home = self.folder / f"worker{len(self.workers)}"
        home.mkdir()
        worker = running(BINARY, "worker", *self.options, log=home / "log", cwd=home)
        self.workers.append(self.stack.enter_context(worker))
        wait_until(lambda: "working for" in (home / "log").read_text())

    def command(self, name, *args):
        store = [] if "--store" in args else ["--store", "store"]
        return [BINARY, name, *map(str, [*self.options, *store, *args])]

    def __call__(self, *args, **options):
        return run(*self.command(*args), cwd=self.folder, timeout=120, **options)

    @contextmanager
    def busy(self, *args):
        """Starts a command, and gives it once the first worker has begun on it."""
        results = (self.folder / "worker0/numdip-cache").glob
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(self.command(*args), cwd=self.folder, **pipes) as client:
            wait_until(lambda: list(results("results-*/*/*/*")))
            assert client.poll() is None
            yield client


@pytest.fixture
def cluster(numdip, minio):
    with ExitStack() as stack:
        yield Cluster(numdip, stack)


def calls(first, count):
    numbers = ["2025550143", "(202) 555-0188", "anonymous"]
    rows = (
        f"{it},{numbers[it % 3]},,c{it % 7},{it % 1000}\n" for it in range(first, first + count)
    )
    return "id,called,lrn,carrier,duration\n" + "".join(rows)


def write_calls(folder, files, rows):
    """An item holds at most 1,024 files, so many small ones make many items."""
    for number in range(files):
        path = folder / f"cdr/{number // 500:02}/{number:05}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(calls(number * rows, rows))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".numdip-ledger")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_scans_of_files_equal_the_local_ones(numdip, cluster):
    write_calls(numdip.folder, 5200, 3)
    (numdip.folder / "cdr/07/extra.csv").write_text("id,note,duration\n1,late,999\n")
    for line in [
        "",
        "--where duration>990 --with-source",
        "--where 'called in ported' --count",
        "--where carrier=c3 --limit 1500 --select id,called --format jsonl",
        "--group-by carrier --agg count,sum:duration,avg:duration,max:id,distinct:duration",
        "--sort -duration --limit 40",
        "--sort carrier --where id<9000",
    ]:
        words = ["scan", "cdr", *shlex.split(line)]
        local, spread = numdip(*words, cwd=numdip.folder), cluster(*words)
        assert (spread.stdout, spread.stderr) == (local.stdout, local.stderr), line
    assert "did you mean" not in cluster("scan", "cdr", "--where", "id=none", code=1).stderr
    misspelt = cluster("scan", "cdr", "--where", "duraton>1", code=2).stderr
    assert 'no column "duraton"; did you mean "duration"?' in misspelt


def test_scans_of_shards_in_s3_equal_those_of_the_whole_table(numdip, minio, cluster):
    numdip.load("calls", calls(0, 5000), "--key", "id", "--match", "text")
    with minio.running():
        for count in (0, 100):
            numdip.load("calls", calls(4950, count).replace("c1", "c9"), "--merge")
            numdip("publish", "s3://bucket/p", "--shard-by", "key", "--table", "calls")
        for line in ["", "-w carrier=c9 --limit 9", "--group-by carrier", "--sort duration"]:
            words = ["scan", "--table", "calls", *shlex.split(line)]
            local = numdip(*words).stdout
            assert cluster(*words, "--store", "s3://bucket/p").stdout == local, line
            assert cluster(*words).stdout == local, line
    assert list(numdip.folder.glob("worker*/numdip-cache/*/calls/*.rows"))


def test_enrich_equals_the_local_one_and_shares_its_ledger(numdip, cluster):
    folder = numdip.folder
    write_calls(folder, 2100, 3)
    (folder / "cdr/00/other.csv").write_text("a,b\n1,2\n")
    local = ["enrich", "cdr", *ENRICH, "--json"]
    expected = numdip(*local, "--out", "local", "--audit", "local.csv", code=2, cwd=folder).stdout
    assert cluster(*local, "--out", "out", "--audit", "audit.csv", code=2).stdout == expected
    assert contents(folder / "out") == contents(folder / "local")
    audits = [
        sorted((folder / name).read_text().splitlines()) for name in ("audit.csv", "local.csv")
    ]
    assert audits[0] == audits[1] and len(audits[0]) > 2100
    again = numdip(*local, "--out", "out", code=2, cwd=folder).stdout
    assert json.loads(again)["skipped"] == 2100
    (folder / "cdr/00/other.csv").unlink()
    cluster(*local, "--in-place", "--settle", "0")
    assert contents(folder / "cdr") == contents(folder / "local")


def test_enrich_from_and_to_s3(numdip, minio, cluster):
    folder = numdip.folder
    (folder / "layout.toml").write_text("[columns]\nid = 1\ncalled = 2\n")
    with minio.running():
        for name in ("in/a/1.csv", "in/2.csv", "in/.hidden"):
            minio.put(name, "7,2025550143\n")
        minio.put("feed.csv", "number,lrn\n2025550143,555\n")
        words = ["enrich", "s3://bucket/in", "--layout", "layout.toml", "--region", "US", "--json"]
        words += ["--feed", "s3://bucket/feed.csv", "--feed-key", "number"]
        words += ["--by", "called", "--add", "lrn", "--out"]

        def counts(out, *more, code=0):
            summary = json.loads(cluster(*words, out, *more, code=code).stdout)
            return [summary["files"], summary["skipped"], len(summary["failures"])]

        for out in ("s3://bucket/out", "out"):
            assert [counts(out), counts(out)] == [[2, 0, 0], [0, 2, 0]]
        assert minio.request("out/a/1.csv") == "7,2025550143,555\n"
        assert (folder / "out/a/1.csv").read_text() == "7,2025550143,555\n"
        minio.put("in/2.csv", "8,2025550143\n")
        minio.put("out/a/1.csv", "edited")
        assert [counts("out"), counts("s3://bucket/out", code=2)] == [[1, 1, 0], [1, 0, 1]]
        assert minio.request("out/a/1.csv") == "edited"
        assert counts("s3://bucket/out", "--force") == [1, 1, 0]
        found = cluster("scan", "s3://bucket/out", "--columns", "id,called,lrn", "--select", "id")
        assert found.stdout == "id\n8\n7\n"


@pytest.mark.parametrize("command", ["scan", "enrich"])
def test_a_worker_is_killed_in_mid_job(numdip, cluster, command):
    folder = numdip.folder
    write_calls(folder, 8200, 40)
    words = [command, "cdr", *(ENRICH if command == "enrich" else ["--where", "duration>500"])]
    out = {name: ["--out", name] * (command == "enrich") for name in ("local", "out")}
    local = numdip(*words, *out["local"], cwd=folder)
    with cluster.busy(*words, *out["out"]) as client:
        cluster.workers[0].kill()
        assert client.communicate(timeout=90) == (local.stdout, local.stderr)
    assert contents(folder / "out") == contents(folder / "local")


def test_the_scheduler_is_killed_and_enrich_resumes(numdip, cluster):
    folder = numdip.folder
    write_calls(folder, 600, 3)
    cluster("enrich", "cdr", *ENRICH, "--out", "out")
    write_calls(folder / "more", 6200, 40)
    (folder / "more/cdr").rename(folder / "cdr/more")
    for result in folder.glob("worker0/numdip-cache/results-*/*"):
        run("rm", "-r", result)
    with cluster.busy("enrich", "cdr", *ENRICH, "--out", "out") as client:
        cluster.scheduler.kill()
        assert "run the command again" in client.communicate(timeout=30)[1]
        assert client.returncode == 2
    cluster.start_scheduler()
    summary = json.loads(cluster("enrich", "cdr", *ENRICH, "--out", "out", "--json").stdout)
    assert (summary["skipped"], summary["files"]) == (600, 6200)
    numdip("enrich", "cdr", *ENRICH, "--out", "local", cwd=folder)
    assert contents(folder / "out") == contents(folder / "local")


def test_a_job_with_no_workers_ends(numdip, cluster):
    write_calls(numdip.folder, 1, 3)
    for worker in cluster.workers:
        worker.kill()
    started = time.monotonic()
    assert "executor" in cluster("scan", "cdr", code=2).stderr
    assert time.monotonic() - started < 60


def certificate(folder, name, authority=None):
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
    if authority:
        files += ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key"]
        files += ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    run("openssl", "req", "-x509", *key, *files, cwd=folder)
    return [f"--tls-cert={folder / name}.pem", f"--tls-key={folder / name}.key"]


def test_mutual_tls_keeps_strangers_out(numdip):
    folder = numdip.folder
    write_calls(folder, 2, 3)
    for authority in ("ours", "theirs"):
        certificate(folder, authority)
    trusts = [f"--tls-ca={folder}/ours.pem"]
    with ExitStack() as stack:
        cluster = Cluster(numdip, stack, certificate(folder, "member", "ours") + trusts)
        assert cluster("scan", "cdr", "--count").stdout == "6\n"
        for stranger in ([], certificate(folder, "stranger", "theirs") + trusts):
            cluster.options[2:] = stranger
            assert "scheduler" in cluster("scan", "cdr", "--count", code=2).stderr
    for part in ("scheduler", "worker"):
        refusal = run(BINARY, part, "--listen", "0.0.0.0:0", code=2, cwd=folder)
        assert "needs mutual TLS" in refusal.stderr
