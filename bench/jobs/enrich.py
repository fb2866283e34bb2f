"""Correct the LRN in call records, in six shapes.

The peers start from a Parquet copy of the table, as numdip starts from its store. They may reorder
rows and write a single file, and they do not sync; only the small files must keep their tree.
"""

import multiprocessing
from functools import partial
from pathlib import Path

import polars as pl

from harness import engines, files, process
from harness.bench import Bench, Side
from harness.engines import CDR_COLUMNS
from harness.results import duration

MEMORY_MB = 256

# The title, the call records, the table, what the table's numbers lack, and the target.
SHAPES = [
    ("enrich cdr", "cdr", "ported", 0, 5),
    ("enrich, every field quoted", "cdr-quoted", "ported", 0, 3),
    ("enrich, +1 numbers", "cdr-plus", "ported", 10**10, 3),
    ("enrich, mixed countries", "cdr-world", "ported-world", 0, 3),
    ("enrich, one huge file", "cdr-huge", "ported", 0, 3),
    ("enrich, small files", "cdr-small", "ported", 0, 2),
]


def run(bench: Bench) -> None:
    for shape in SHAPES:
        if bench.wants(shape[0]):
            race(bench, *shape)


def race(bench: Bench, title: str, workload: str, table: str, code: int, target: int) -> None:
    calls, feed = bench.workload(workload), bench.workload(table)
    out, parquet = bench.scratch / "out", bench.scratch / "table.parquet"
    bench.numdip("load", table, feed, "--key", "number", "--region", "US")
    rows = f"SELECT number::BIGINT + {code} AS number, lrn AS ported_lrn"
    engines.duck(f"COPY ({rows} FROM {engines.duck_csv(feed, ['number', 'lrn'])}) TO '{parquet}'")

    def clear() -> None:
        files.remove(out)
        out.mkdir()

    digest = partial(engines.digest, out / "**/*.csv", CDR_COLUMNS)
    options = ["--from", table, "--by", "called", "--set", "lrn"]
    ours = Side(
        "numdip", partial(bench.numdip, "enrich", calls, *options, "--out", out), digest, clear
    )
    engines_by_name = TREE_PEERS if workload == "cdr-small" else PEERS
    peers = [
        Side(name, partial(peer, calls, parquet, out), digest, clear)
        for name, peer in engines_by_name.items()
    ]
    memory = bench.race(title, ours, peers, target)
    if workload == "cdr":
        bench.at_most("enrich cdr: private memory", memory / 1e6, MEMORY_MB, " MB")
        copy = partial(process.run, ["sh", "-c", 'cp -R "$0" "$1" && sync', calls, out])
        bench.report("cp and sync cdr", duration(bench.time(Side("cp", copy, before=clear))))
        dry = partial(bench.numdip, "enrich", calls, *options, "--out", out, "--dry-run")
        bench.report("enrich cdr, writing nothing", duration(bench.time(Side("numdip", dry))))


def corrected(calls: pl.LazyFrame, table: Path) -> pl.LazyFrame:
    keyed = calls.with_columns(number=pl.col("called").cast(pl.Int64))
    joined = keyed.join(pl.scan_parquet(table), on="number", how="left")
    return joined.with_columns(lrn=pl.coalesce("ported_lrn", "lrn")).drop("number", "ported_lrn")


def polars(calls: Path, table: Path, out: Path) -> None:
    rows = pl.scan_csv(calls / "*/*", infer_schema=False)
    corrected(rows, table).sink_csv(out / "all.csv", maintain_order=False, engine="streaming")


def duckdb(calls: Path, table: Path, out: Path) -> None:
    engines.duck(f"""
        COPY (SELECT calls.* REPLACE (coalesce(ported_lrn, lrn) AS lrn)
              FROM {engines.duck_csv(calls / "*/*", CDR_COLUMNS)} calls
              LEFT JOIN '{table}' ON called::BIGINT = number)
        TO '{out}' (FORMAT csv, PER_THREAD_OUTPUT)""")


def clickhouse(calls: Path, table: Path, out: Path) -> None:
    engines.clickhouse(f"""
        INSERT INTO FUNCTION file('{out}/all.csv', CSVWithNames)
        SELECT calls.* REPLACE (if(ported_lrn = '', lrn, ported_lrn) AS lrn)
        FROM {engines.clickhouse_file(calls / "*/*", "CSVWithNames", CDR_COLUMNS)} calls
        LEFT ANY JOIN file('{table}', Parquet, 'number Int64, ported_lrn String') ported
        ON toInt64(called) = number""")


def polars_tree(calls: Path, table: Path, out: Path) -> None:
    """Formats all rows at once, and then cuts them into their files."""
    rows = pl.scan_csv(calls / "*/*", infer_schema=False, include_file_paths="file")
    lines = corrected(rows, table).group_by("file").agg(pl.concat_str(CDR_COLUMNS, separator=","))
    texts = lines.select("file", pl.col("id").list.join("\n")).collect(engine="streaming")
    for folder in calls.iterdir():
        (out / folder.name).mkdir()
    for file, text in texts.iter_rows():
        (out / Path(file).relative_to(calls)).write_text(f"{','.join(CDR_COLUMNS)}\n{text}\n")


def python_tree(calls: Path, table: Path, out: Path) -> None:
    """A plain script with a process for each core, which is hard to beat on tiny files."""
    columns = pl.read_parquet(table).cast(pl.String).cast(pl.Binary)
    lrns = dict(zip(columns["number"].to_list(), columns["ported_lrn"].to_list(), strict=True))

    def correct(folders: list[Path]) -> None:
        for folder in folders:
            (out / folder.name).mkdir()
            for file in folder.iterdir():
                rows = [line.split(b",", 5) for line in file.read_bytes().splitlines(True)]
                for row in rows:
                    row[4] = lrns.get(row[3], row[4])
                (out / folder.name / file.name).write_bytes(b"".join(map(b",".join, rows)))

    folders, cores = list(calls.iterdir()), multiprocessing.cpu_count()
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=correct, args=[folders[core::cores]]) for core in range(cores)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


PEERS = {"Polars": polars, "ClickHouse": clickhouse, "DuckDB": duckdb}
TREE_PEERS = {"Polars": polars_tree, "Python": python_tree}
