"""Look up one number as a whole process, and many in the library."""

import json
from functools import partial

from harness import process
from harness.bench import Bench, Side
from harness.results import Result, megabytes
from jobs.load import sqlite_ported

RUNS = 301


def run(bench: Bench) -> None:
    bench.load_ported()
    if bench.wants("get, ported"):
        race(bench, "get, ported", "ported")
    if bench.wants(title := "batched look-ups"):
        found = batched(bench, "store")
        ratio = found["map_ns"] / found["table_ns"]
        ours, theirs = (f"{found[name]:.0f} ns" for name in ("table_ns", "map_ns"))
        bench.record(Result(title, ours, f"hash map {theirs}", f"{ratio:.2f}x", "1x", ratio >= 1))
        share = 100 * found["table_bytes"] / found["map_bytes"]
        peer = f"hash map {megabytes(int(found['map_bytes']))}"
        bench.at_most(f"{title}: memory", share, 25, "%", peer)


def batched(bench: Bench, store: str) -> dict[str, float]:
    """Times the library on the table `ported`."""
    return dict(json.loads(process.run([bench.tools / "lookups", bench.scratch / store, "ported"])))


def first_number(bench: Bench, workload: str) -> str:
    """A number that is in a portability workload."""
    rows = process.run(bench.generate(workload, "--delta", "1"))
    return rows.splitlines()[1].split(",")[0]


def race(bench: Bench, title: str, table: str) -> None:
    """Races a look-up in `table` against one in SQLite's copy of the small table, ported."""
    database = bench.scratch / "ported.sqlite"
    sqlite_ported(bench.workload("ported"), database)
    get = bench.command("get", table, first_number(bench, table))
    query = f"SELECT lrn FROM ported WHERE number = {first_number(bench, 'ported')}"

    def lrn(command: list[process.Argument]) -> str:
        return process.run(command).split(",")[-1].strip()

    peer = Side("sqlite3", partial(lrn, ["sqlite3", database, query]), answers=table == "ported")
    bench.race(title, Side("numdip", partial(lrn, get)), [peer], 0.5, RUNS)
