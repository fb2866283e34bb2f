"""Shard and search places in cities, whole and published to MinIO."""

import json
import random
import statistics
from functools import partial
from pathlib import Path

from harness import servers
from harness.bench import Bench, Side
from harness.results import duration, megabytes

CITIES = 300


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


def search(bench: Bench, url: str) -> None:
    sites = bench.kept("sites.csv", partial(write_sites, int(1_000_000 * bench.scale)))
    bench.numdip(
        "load", "sites", sites, "--key=id", "--match=text", "--place=lat,lon", store="whole"
    )
    with sites.open() as rows:
        centre = [next(rows), next(rows)][1].strip().split(",", 1)[1]
    for by in ("key", "place"):
        publish = partial(bench.numdip, "publish", f"{url}-{by}", f"--shard-by={by}", store="whole")
        taken = duration(bench.time(Side("numdip", publish), 1))
        bench.numdip("follow", f"{url}-{by}", "--once", store=by)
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
    if bench.wants("the largest shard", "near", "duplicates"):
        with servers.minio(bench.scratch / "minio") as url:
            search(bench, url)
