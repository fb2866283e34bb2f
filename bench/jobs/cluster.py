"""Scan and enrich on a scheduler and two workers, beside the local commands on the same cores."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from signal import SIGKILL
from threading import Timer

from harness import files, process
from harness.bench import Bench, Side
from harness.process import Argument
from harness.results import duration
from harness.servers import Server, free_port, running

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / "cluster/target"
BINARY = TARGET / "release/numdip-cluster"
SEARCHES = {
    "a rare substring": ["--where=called~555123"],
    "group-by": ["--group-by=carrier,status", "--agg=count,sum:duration,sum:cost"],
    "a tenth of the rows": ["--where=duration>300"],
}


@contextmanager
def cluster(bench: Bench) -> Iterator[tuple[str, list[Server]]]:
    """The flag that names the scheduler, and the workers, each of which has half of the cores."""
    address, threads = f"127.0.0.1:{free_port()}", max(1, (os.cpu_count() or 2) // 2)
    worker: list[Argument] = [BINARY, "worker", f"--scheduler={address}", f"--threads={threads}"]
    with ExitStack() as stack:
        stack.enter_context(running([BINARY, "scheduler", f"--listen={address}"], address))
        commands = ([*worker, "--cache", bench.scratch / f"cache{it}"] for it in range(2))
        workers = [stack.enter_context(running(it, "working for")) for it in commands]
        yield f"--scheduler={address}", workers


def run(bench: Bench) -> None:
    manifest = ROOT / "cluster/Cargo.toml"
    process.run(
        ["cargo", "build", "--release", "--manifest-path", manifest, "--target-dir", TARGET]
    )
    bench.load_ported()
    calls, out = bench.workload("cdr"), bench.scratch / "out"
    cases: dict[str, list[Argument]] = {
        **{
            f"scan, {name}": ["scan", calls, *it, "--format=csv", "-o", out]
            for name, it in SEARCHES.items()
        },
        "enrich": ["enrich", calls, "--from=ported", "--by=called", "--set=lrn", "--out", out],
    }

    def written() -> str:
        sums = 'find "$0" -type f ! -name .numdip-ledger | sort | xargs cat | cksum'
        return process.run(["sh", "-c", sums, out])

    def timed(command: list[Argument], runs: int | None = None) -> tuple[float, str]:
        side = Side("numdip", partial(process.run, command), before=partial(files.remove, out))
        return bench.time(side, runs), written()

    bench.numdip("scan", calls, "--count")  # This warms the page cache.
    with cluster(bench) as (scheduler, workers):
        for name, args in cases.items():
            if not bench.wants(title := f"cluster {name}"):
                continue
            spread = [BINARY, *bench.command(*args)[1:], scheduler]
            (local, expected), (taken, found) = timed(bench.command(*args)), timed(spread)
            if found != expected:
                raise SystemExit(f"{title}: the output differs from the local command's")
            figures = f"{duration(taken)}; local {duration(local)}"
            bench.at_most(title, taken / local, 1.5, "x", figures)
        if bench.wants("cluster enrich"):
            files.remove(out)
            os.sync()
            Timer(taken / 3, os.kill, [workers[0].pid, SIGKILL]).start()
            hurt, found = timed(spread, 1)
            if found != expected:
                raise SystemExit("the output differs when a worker is killed")
            bench.at_most("cluster enrich: a killed worker adds", hurt - taken, 30, " s")
        if bench.wants(title := "cluster scan of one small file"):
            small: list[Argument] = [
                "scan",
                files.below(calls)[0],
                "--limit=1",
                "--format=csv",
                "-o",
                out,
            ]
            bench.report(title, duration(timed([BINARY, *bench.command(*small)[1:], scheduler])[0]))
