"""Search and group call records and a stored table.

Every side writes its rows to a CSV file. The peers parse only the columns that a case needs, and
may reorder rows. On the stored table DuckDB has its database open and cached, and Polars and
ClickHouse read sorted Parquet.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

from harness import engines, files
from harness.bench import Bench, Side
from harness.engines import CDR_COLUMNS
from jobs.load import SUBSCRIBER_COLUMNS, duckdb_subscribers

# A type's name in DuckDB, and then in ClickHouse and Polars.
TYPES: dict[str, tuple[str, pl.DataType]] = {
    "BIGINT": ("Int64", pl.Int64()),
    "DECIMAL(18, 4)": ("Decimal(18, 4)", pl.Decimal(18, 4)),
}


@dataclass(frozen=True)
class Case:
    """One search, in each side's language. `{rows}` and `{ported}` stand for tables in the SQL."""

    title: str
    target: float
    options: list[str]
    sql: str
    polars: Callable[[pl.LazyFrame], pl.LazyFrame]
    clickhouse: str | None = None
    """ClickHouse's SQL, where it differs."""
    workload: str = "cdr"
    types: dict[str, str] = field(default_factory=dict)
    """The columns that the peers must parse, and those of the answer that are numbers."""
    answer: list[str] = field(default_factory=lambda: CDR_COLUMNS)


def where(
    title: str,
    target: float,
    options: list[str],
    condition: str,
    expression: pl.Expr,
    clickhouse: str | None = None,
    workload: str = "cdr",
    types: dict[str, str] | None = None,
) -> Case:
    select = "SELECT * FROM {rows} WHERE "
    return Case(
        title,
        target,
        ["--where", *options],
        select + condition,
        lambda rows: rows.filter(expression),
        clickhouse and select + clickhouse,
        workload,
        types or {},
    )


def file_cases(number: str, ported: Path) -> list[Case]:
    called, duration = pl.col("called"), pl.col("duration")
    substring = (
        ["called~555123"],
        "called LIKE '%555123%'",
        called.str.contains("555123", literal=True),
    )
    integer = {"duration": "BIGINT"}
    return [
        where("scan, a rare substring", 5, *substring),
        where(
            "scan, a numeric range",
            3,
            ["duration>=800", "--where", "duration<=900"],
            "duration BETWEEN 800 AND 900",
            duration.is_between(800, 900),
            types=integer,
        ),
        Case(
            "scan, group-by",
            2,
            [
                "--group-by",
                "carrier,status",
                "--agg",
                "count",
                "--agg",
                "sum:duration",
                "--agg",
                "sum:cost",
            ],
            "SELECT carrier, status, count(*), sum(duration), sum(cost) FROM {rows} GROUP BY ALL",
            lambda rows: rows.group_by("carrier", "status").agg(
                pl.len(), pl.sum("duration", "cost")
            ),
            types={**integer, "cost": "DECIMAL(18, 4)"},
            answer=["carrier", "status", "calls", "duration", "cost"],
        ),
        where("scan, JSON Lines", 1, *substring, workload="cdr-jsonl", types=JSON_TYPES),
        where("scan, gzip", 1, *substring, workload="cdr-gzip"),
        where(
            "scan, --ignore-case",
            1,
            ["id~ABCDE", "--ignore-case"],
            "id ILIKE '%ABCDE%'",
            pl.col("id").str.contains("(?i)ABCDE"),
        ),
        where(
            "scan, a regular expression",
            1,
            ["called=~^[2-5]0[0-9]+(00|55)$"],
            "regexp_matches(called, '^[2-5]0[0-9]+(00|55)$')",
            called.str.contains("^[2-5]0[0-9]+(00|55)$"),
            clickhouse="match(called, '^[2-5]0[0-9]+(00|55)$')",
        ),
        where(
            "scan, is",
            1,
            [f"called is +1{number}", "--region", "US"],
            f"called = '{number}'",
            called == number,
        ),
        Case(
            "scan, in",
            1,
            ["--where", "called in ported"],
            "SELECT * FROM {rows} WHERE called IN (SELECT number FROM {ported})",
            lambda rows: rows.join(
                pl.scan_parquet(ported), left_on="called", right_on="number", how="semi"
            ),
            types={"called": "BIGINT"},
        ),
        where(
            "scan, half of the rows",
            1,
            ["duration>60"],
            "duration > 60",
            duration > 60,
            types=integer,
        ),
    ]


JSON_TYPES = {"duration": "BIGINT", "cause": "BIGINT", "cost": "DECIMAL(18, 4)"}

TABLE_CASES = [
    Case(
        "scan a table, a substring and a category",
        2,
        ["--where", "address~Wanjiku", "--where", "plan=business"],
        "SELECT * FROM {rows} WHERE address LIKE '%Wanjiku%' AND plan = 'business'",
        lambda rows: rows.filter(
            pl.col("plan") == "business", pl.col("address").str.contains("Wanjiku", literal=True)
        ),
        answer=SUBSCRIBER_COLUMNS,
        types={"msisdn": "BIGINT", "registered": "TIMESTAMP"},
    ),
    Case(
        "scan a table, group-by",
        2,
        ["--group-by", "town,plan", "--agg", "count"],
        "SELECT town, plan, count(*) FROM {rows} GROUP BY ALL",
        lambda rows: rows.group_by("town", "plan").len(),
        answer=["town", "plan", "subscribers"],
    ),
]


def run(bench: Bench) -> None:
    ported = bench.scratch / "ported.parquet"
    first = next(iter(files.below(bench.workload("cdr"))))
    number = pl.read_csv(first, n_rows=1, infer_schema=False)["called"][0]
    if bench.wants("scan, in"):
        bench.load_ported()
        pl.scan_csv(bench.workload("ported")).select("number").sink_parquet(ported)
    for case in file_cases(number, ported):
        if bench.wants(case.title):
            race_on_files(bench, case, ported)
    if bench.wants(*(case.title for case in TABLE_CASES)):
        race_on_table(bench)


def race(
    bench: Bench,
    case: Case,
    source: list[str | Path],
    frame: Callable[[], pl.LazyFrame],
    duck: Callable[[str], object],
    tables: dict[str, dict[str, str]],
) -> None:
    out = bench.scratch / "out.csv"
    duck_sql = case.sql.format_map(tables["DuckDB"])
    clickhouse_sql = (case.clickhouse or case.sql).format_map(tables["ClickHouse"])
    runs: dict[str, Callable[[], object]] = {
        "numdip": partial(bench.numdip, "scan", *source, *case.options, "--output", out),
        "Polars": lambda: case.polars(frame()).sink_csv(out, maintain_order=False),
        "DuckDB": partial(duck, f"COPY ({duck_sql}) TO '{out}'"),
        "ClickHouse": partial(
            engines.clickhouse, f"INSERT INTO FUNCTION file('{out}', CSVWithNames) {clickhouse_sql}"
        ),
    }

    def answer() -> object:
        # The table's key has its country code, and the peers' is a national number.
        return engines.digest(out, case.answer, case.types, ignored="msisdn")

    ours, *peers = (
        Side(name, work, answer, partial(files.remove, out)) for name, work in runs.items()
    )
    bench.race(case.title, ours, peers, case.target)


def race_on_files(bench: Bench, case: Case, ported: Path) -> None:
    folder = bench.workload(case.workload)
    clickhouse_types = {name: TYPES[kind][0] for name, kind in case.types.items()}
    schema = {
        name: TYPES[case.types[name]][1] if name in case.types else pl.String()
        for name in CDR_COLUMNS
    }
    frame: Callable[[], pl.LazyFrame]
    if case.workload == "cdr-jsonl":
        glob, form = folder / "*/*.jsonl", "JSONEachRow"
        columns = engines.duck_columns(CDR_COLUMNS, case.types)
        rows = f"read_json('{glob}', format = 'newline_delimited', columns = {columns})"
        frame = partial(pl.scan_ndjson, glob, schema={**schema, "cost": pl.Float64()})
    else:
        glob, form = (
            folder / ("*/*.gz" if case.workload == "cdr-gzip" else "*/*.csv"),
            "CSVWithNames",
        )
        rows = engines.duck_csv(glob, CDR_COLUMNS, case.types)
        frame = partial(pl.scan_csv, glob, schema=schema)
    tables = {
        "DuckDB": {"rows": rows, "ported": f"'{ported}'"},
        "ClickHouse": {
            "rows": engines.clickhouse_file(glob, form, CDR_COLUMNS, clickhouse_types),
            "ported": f"file('{ported}', Parquet)",
        },
    }
    race(bench, case, [folder], frame, engines.duck, tables)


def race_on_table(bench: Bench) -> None:
    source = bench.workload("subscribers")
    database, parquet = bench.scratch / "peer.duckdb", bench.scratch / "peer.parquet"
    bench.numdip("load", "subscribers", source, "--key", "msisdn", "--region", "KE")
    duckdb_subscribers(source, database)
    pl.scan_csv(source).sort("msisdn").sink_parquet(parquet)
    tables = {
        "DuckDB": {"rows": "subscribers"},
        "ClickHouse": {"rows": f"file('{parquet}', Parquet)"},
    }
    with duckdb.connect(database, config={"preserve_insertion_order": False}) as connection:
        for case in (case for case in TABLE_CASES if bench.wants(case.title)):
            frame = partial(pl.scan_parquet, parquet)
            race(bench, case, ["--table", "subscribers"], frame, connection.execute, tables)
