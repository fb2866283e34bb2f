"""Deliver the scrape again, with 1% changed and with nothing changed.

DuckDB only hashes the records and counts those that differ from hashes that it already holds in
memory. It stores nothing.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import duckdb

from harness import files
from harness.bench import Bench, Side

COLUMNS = {
    "id": "VARCHAR",
    "name": "VARCHAR",
    "lat": "DOUBLE",
    "lon": "DOUBLE",
    "open": "BOOLEAN",
    "prices": "STRUCT(fuel VARCHAR, price DOUBLE)[]",
}
OPTIONS = ["--key", "id", "--match", "text", "--ignore", "psi", "--unordered", "prices"]


def hashes(delivery: Path) -> str:
    """Each record's id and hash. Adding up the prices' hashes is faster than sorting them."""
    prices = "list_sum(list_transform(prices, lambda price: hash(price)))"
    rows = f"read_json('{delivery}', format = 'newline_delimited', columns = {COLUMNS})"
    return f"SELECT id, hash(name, lat, lon, open, {prices}) AS hash FROM {rows}"


def run(bench: Bench) -> None:
    changed, same = "reload scrape, 1% changed", "reload scrape, unchanged"
    if not bench.wants(changed, same):
        return
    first, base, store = bench.workload("scrape"), bench.scratch / "base", bench.scratch / "store"
    bench.numdip("load", "sites", first, *OPTIONS, store=base.name)
    connection = duckdb.connect()
    connection.execute(f"CREATE TABLE known AS {hashes(first)}")

    def restore() -> None:
        files.remove(store)
        shutil.copytree(base, store)

    def reload(delivery: Path) -> object:
        return json.loads(bench.numdip("load", "sites", delivery, "--json"))["changed"]

    def compare(delivery: Path) -> object:
        rows = f"({hashes(delivery)}) fresh LEFT JOIN known USING (id)"
        query = f"SELECT count(*) FROM {rows} WHERE fresh.hash IS DISTINCT FROM known.hash"
        return connection.execute(query).fetchall()[0][0]

    def race(title: str, delivery: Path) -> int:
        """Returns the bytes that the reload writes."""
        ours = Side("numdip", partial(reload, delivery), before=restore)
        bench.race(title, ours, [Side("DuckDB", partial(compare, delivery))], 2)
        restore()
        before = files.snapshot(store)
        reload(delivery)
        return files.size(store, since=before)

    if bench.wants(changed):
        written = race(changed, bench.workload("scrape", "--round", "1", name="scrape-changed"))
        bench.at_most(f"{changed}: written", 100 * written / files.size(base), 5, "% of the table")
    if bench.wants(same):
        written = race(same, bench.workload("scrape", "--fetch", "1", name="scrape-same"))
        bench.at_most(f"{same}: written", written, 4096, " bytes")
