"""Look up one number as a whole process, beside the sqlite3 shell."""

from functools import partial

from harness import process
from harness.bench import Bench, Side
from jobs.load import sqlite_ported

RUNS = 301


def run(bench: Bench) -> None:
    if bench.wants("get, ported"):
        source = bench.workload("ported")
        bench.numdip("load", "ported", source, "--key", "number", "--region", "US")
        race(bench, "get, ported", "ported")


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
