"""Publish changes to MinIO for a server that follows."""

import json
import random
import statistics
import time
from functools import partial

from harness import files, resp, servers
from harness.bench import Bench
from harness.results import duration
from harness.servers import free_port, running


def follow(bench: Bench, url: str) -> None:
    source, delta, port = bench.workload("ported"), bench.scratch / "delta.csv", free_port()
    numbers = [row.split(",")[0] for row in source.read_text().splitlines()[1:]]
    bench.load_ported()
    bench.numdip("publish", url)
    fetch = partial(bench.numdip, "follow", url, "--once", "--json", store="counted")
    whole = json.loads(fetch())["bytes"]
    serve = bench.command("serve", "--follow", url, f"--redis=127.0.0.1:{port}", store="replica")
    waits, sizes, choices = [], [], random.Random(1)
    with running(serve, "ready\n"):
        client = resp.Client(port)
        for _ in range(3 * bench.runs):
            changed = {
                it: str(choices.randrange(2 * 10**9, 10**10))
                for it in choices.sample(numbers, len(numbers) // 100)
            }
            delta.write_text("number,lrn\n" + "".join(f"{n},{lrn}\n" for n, lrn in changed.items()))
            before = files.snapshot(bench.scratch / "store")
            bench.numdip("load", "ported", delta, "--merge")
            # Otherwise each publication would fall at the same point between two polls.
            time.sleep(choices.random())
            start, (number, lrn) = time.perf_counter(), changed.popitem()
            bench.numdip("publish", url)
            while client("GET", f"ported:{number}") != lrn:
                time.sleep(0.005)
            waits.append(time.perf_counter() - start)
            sizes.append(
                (json.loads(fetch())["bytes"], files.size(bench.scratch / "store", before))
            )
    median = f"median {duration(statistics.median(waits))}"
    bench.at_most("a replica serves a 1% change: the longest wait", max(waits), 2, " s", median)
    figures = f"at first {sizes[0][0]:,} bytes, of a table of {whole:,}"
    share = max(fetched / written for fetched, written in sizes)
    bench.at_most("a replica's download", share, 1, "x what the load wrote", figures)


def run(bench: Bench) -> None:
    if bench.wants("a replica"):
        with servers.minio(bench.scratch / "minio") as url:
            follow(bench, url)
