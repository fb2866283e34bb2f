"""The SQL peers, with the settings that make them fastest, and the digest that compares answers."""

from pathlib import Path
from typing import Any

import chdb
import duckdb

CDR_COLUMNS = [
    *("id", "start", "caller", "called", "lrn", "duration"),
    *("carrier", "trunk", "status", "cause", "cost"),
]


def duck(sql: str, database: Path | str = ":memory:") -> list[tuple[Any, ...]]:
    """Runs statements in DuckDB, free to reorder rows, and returns the last one's rows."""
    with duckdb.connect(database, config={"preserve_insertion_order": False}) as connection:
        return connection.execute(f"SET enable_progress_bar = false; {sql}").fetchall()


def duck_columns(columns: list[str], types: dict[str, str] | None = None) -> str:
    """A schema in which columns stay text unless they are named, so that none is parsed in vain."""
    return str({name: (types or {}).get(name, "VARCHAR") for name in columns})


def duck_csv(files: Path, columns: list[str], types: dict[str, str] | None = None) -> str:
    """A table function over CSV files that detects nothing."""
    schema = duck_columns(columns, types)
    return f"read_csv('{files}', auto_detect = false, header = true, columns = {schema})"


def clickhouse(sql: str) -> None:
    """Runs statements in ClickHouse."""
    chdb.query(sql)


def clickhouse_file(
    files: Path, form: str, columns: list[str], types: dict[str, str] | None = None
) -> str:
    """A table function over files, whose columns stay text unless they are named."""
    schema = ", ".join(f"{name} {(types or {}).get(name, 'String')}" for name in columns)
    return f"file('{files}', {form}, '{schema}')"


def digest(
    files: Path, columns: list[str], types: dict[str, str] | None = None, ignored: str = ""
) -> object:
    """The count and a hash of the rows in CSV files, whatever their order and quoting."""
    hashed = f"hash({', '.join(name for name in columns if name != ignored)})"
    return duck(f"SELECT count(*), sum({hashed}) FROM {duck_csv(files, columns, types)}")[0]
