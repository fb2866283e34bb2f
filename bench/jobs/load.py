"""Load subscribers from CSV and a portability feed from XML, and weigh the tables."""

import os
import re
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import polars as pl

from harness import engines, files
from harness.bench import Bench, Side
from harness.results import Result, megabytes

SUBSCRIBER_COLUMNS = [
    *("msisdn", "first", "last", "gender", "born", "national_id"),
    *("address", "town", "plan", "status", "registered"),
]


def run(bench: Bench) -> None:
    cases = {"load subscribers": subscribers, "load feed-xml": feed, "size of ported": ported_size}
    for title, case in cases.items():
        if bench.wants(title):
            case(bench, title)


def duckdb_subscribers(source: Path, database: Path) -> None:
    """Builds the sorted table, with the types that make it smallest."""
    types = {
        "msisdn": "INTEGER",
        "born": "DATE",
        "national_id": "INTEGER",
        "registered": "TIMESTAMP",
    }
    rows = engines.duck_csv(source, SUBSCRIBER_COLUMNS, types)
    engines.duck(f"CREATE TABLE subscribers AS FROM {rows} ORDER BY msisdn", database)


def subscribers(bench: Bench, title: str) -> None:
    source, store = bench.workload("subscribers"), bench.scratch / "subscribers"
    database, parquet = bench.scratch / "peer.duckdb", bench.scratch / "peer.parquet"

    def digest(rows: str, database: Path | str = ":memory:") -> object:
        texts = ", ".join(f"{name}::VARCHAR" for name in SUBSCRIBER_COLUMNS[1:])
        hashed = f"hash(right(msisdn::VARCHAR, 9), {texts})"
        return engines.duck(f"SELECT count(*), sum({hashed}) FROM {rows}", database)

    def exported() -> object:
        export = bench.scratch / "export.csv"
        bench.numdip("export", "subscribers", "--output", export, store=store.name)
        return digest(engines.duck_csv(export, SUBSCRIBER_COLUMNS))

    def polars() -> None:
        pl.scan_csv(source).sort("msisdn").sink_parquet(parquet)

    options = ["--key", "msisdn", "--region", "KE"]
    load = partial(bench.numdip, "load", "subscribers", source, *options, store=store.name)
    ours = Side("numdip", load, exported, partial(files.remove, store))
    duckdb = Side(
        "DuckDB",
        partial(duckdb_subscribers, source, database),
        partial(digest, "subscribers", database),
        partial(files.remove, database),
    )
    bench.race(f"{title}, beside a sorted table", ours, [duckdb], 2)
    peer = Side("Polars", polars, partial(digest, f"'{parquet}'"), partial(files.remove, parquet))
    bench.race(f"{title}, beside sorted Parquet", ours, [peer], 1)
    # `--peers` may have left out either of them.
    built = {"DuckDB": database, "Parquet": parquet}
    theirs = {name: files.size(path) for name, path in built.items() if path.exists()}
    size, sizes = (
        files.size(store),
        ", ".join(f"{name} {megabytes(it)}" for name, it in theirs.items()),
    )
    row = ("size of subscribers", megabytes(size), sizes)
    if "DuckDB" in theirs:
        ratio = theirs["DuckDB"] / size
        bench.record(Result(*row, f"{ratio:.2f}x", "1x", ratio >= 1))
    else:
        bench.report(*row)


def feed(bench: Bench, title: str) -> None:
    source, store = bench.workload("feed-xml"), bench.scratch / "feed"
    documents, cores = files.below(source), os.cpu_count() or 1

    def xmllint() -> None:
        command = ["xmllint", "--stream", "--noout"]
        parsers = [subprocess.Popen([*command, *documents[core::cores]]) for core in range(cores)]
        if {parser.wait() for parser in parsers} != {0}:
            raise SystemExit("xmllint failed")

    options = ["--key", "Called_Number", "--keep", "LRN", "--require", "LRN", "--region", "US"]
    load = partial(bench.numdip, "load", "feed", source, *options, store=store.name)
    ours = Side("numdip", load, before=partial(files.remove, store))
    bench.race(title, ours, [Side("xmllint, parsing only", xmllint, answers=False)], 1.5)

    pair = re.compile(r"<Called_Number>([2-9]\d{9})</Called_Number>\s*<LRN>(\d+)")
    pairs = (found for document in documents for found in pair.findall(document.read_text()))
    exported = bench.numdip("export", "feed", store=store.name).splitlines()[1:]
    if exported != sorted({f"+1{number},{lrn}" for number, lrn in pairs}):
        raise SystemExit(f"{title}: the table differs from the numbers and LRNs in the feed")


def sqlite_ported(source: Path, database: Path) -> None:
    """Builds SQLite's smallest and fastest form of a portability table."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE ported (number INTEGER PRIMARY KEY, lrn INTEGER)")
        rows = pl.read_csv(source).sort("number").iter_rows()
        connection.executemany("INSERT INTO ported VALUES (?, ?)", rows)


def ported_size(bench: Bench, title: str) -> None:
    source = bench.workload("ported")
    database, parquet = bench.scratch / "ported.sqlite", bench.scratch / "ported.parquet"
    bench.load_ported(store="ported")
    sqlite_ported(source, database)
    rows = pl.read_csv(source).sort("number")
    rows.write_parquet(parquet)
    ours, sqlite, columnar = (
        files.size(path) / len(rows) for path in (bench.scratch / "ported", database, parquet)
    )
    bench.at_most(
        title, ours, 4.5, " bytes a number", f"SQLite {sqlite:.1f}, Parquet {columnar:.1f}"
    )
