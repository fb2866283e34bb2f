"""Publish changes to MinIO for a server that follows, and shard and search places in cities."""

import json
import os
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from harness import files, resp
from harness.bench import Bench, Side
from harness.results import duration, megabytes
from harness.servers import free_port, running

URL = "s3://bucket/store"
CITIES = 300


@contextmanager
def minio(folder: Path) -> Iterator[None]:
    (folder / "bucket").mkdir(parents=True)
    address = f"127.0.0.1:{free_port()}"
    names = {"AWS_ENDPOINT_URL": f"http://{address}", "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    for name in (
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "MINIO_ROOT_USER",
        "MINIO_ROOT_PASSWORD",
    ):
        names[name] = "benchmark"
    command = ["minio", "server", str(folder), "--address", address, f"--certs-dir={folder}/.certs"]
    with patch.dict(os.environ, names), running(command, "API:"):
        yield


def follow(bench: Bench) -> None:
    source, delta, port = bench.workload("ported"), bench.scratch / "delta.csv", free_port()
    numbers = [row.split(",")[0] for row in source.read_text().splitlines()[1:]]
    bench.numdip("load", "ported", source, "--key", "number", "--region", "US")
    bench.numdip("publish", URL)
    fetch = partial(bench.numdip, "follow", URL, "--once", "--json", store="counted")
    whole = json.loads(fetch())["bytes"]
    serve = bench.command("serve", "--follow", URL, f"--redis=127.0.0.1:{port}", store="replica")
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
            bench.numdip("publish", URL)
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


def write_sites(count: int, path: Path) -> None:
    """A city's share of the sites falls with its rank, and one site in fifty is reported twice."""
    choices = random.Random(2)
    cities = [(choices.uniform(-50, 60), choices.uniform(-179, 179)) for _ in range(CITIES)]
    with path.open("w") as out:
        out.write("id,lat,lon\n")
        for id, (lat, lon) in enumerate(
            choices.choices(cities, [1 / (1 + it) for it in range(CITIES)], k=count)
        ):
            lat, lon = choices.gauss(lat, 0.1), choices.gauss(lon, 0.1)
            out.write(
                f"s{id},{lat:.6f},{lon:.6f}\n"
                + f"t{id},{lat + 5e-5:.6f},{lon:.6f}\n" * (id % 50 == 0)
            )


def places(bench: Bench) -> None:
    sites = bench.kept("sites.csv", partial(write_sites, int(1_000_000 * bench.scale)))
    bench.numdip(
        "load", "sites", sites, "--key=id", "--match=text", "--place=lat,lon", store="whole"
    )
    with sites.open() as rows:
        centre = [next(rows), next(rows)][1].strip().split(",", 1)[1]
    for by in ("key", "place"):
        publish = partial(bench.numdip, "publish", f"{URL}-{by}", f"--shard-by={by}", store="whole")
        taken = duration(bench.time(Side("numdip", publish), 1))
        bench.numdip("follow", f"{URL}-{by}", "--once", store=by)
        table = json.loads(bench.numdip("info", "sites", "--json", store=by))
        keys = table["shards"]["keys"]
        figures = f"{len(keys)} shards of {megabytes(table['bytes'])}, published in {taken}"
        bench.at_most(
            f"the largest shard, by {by}",
            max(keys) / statistics.mean(keys),
            1.25,
            "x the mean",
            figures,
        )
    for title, args in (
        ("near, 500 m", ["near", "sites", centre, "--within=500m"]),
        ("duplicates, 10 m", ["duplicates", "sites", "--within=10m"]),
    ):
        whole, sharded = (
            Side(it, partial(bench.numdip, *args, store=it)) for it in ("whole", "place")
        )
        if sorted(str(whole.run()).splitlines()) != sorted(str(sharded.run()).splitlines()):
            raise SystemExit(f"{title}: the shards' answer differs from the whole table's")
        bench.report(
            title, duration(bench.time(whole)), f"sharded by place {duration(bench.time(sharded))}"
        )


def run(bench: Bench) -> None:
    with minio(bench.scratch / "minio"):
        if bench.wants("a replica"):
            follow(bench)
        if bench.wants("the largest shard", "near", "duplicates"):
            places(bench)
