"""Take a day's events, and answer questions about them, beside Valkey and Polars.

numdip gets a start, an answer and an end for each call, and syncs them. It dips nothing, but finds
each call's destination and cost. Valkey gets four ZADDs, and saves nothing. Polars has the finished
calls in memory, with its dimensions as enums.

numdip keeps sums by account, carrier and destination, which answer the first three filters. With
cause as the third it must read the calls. For that, Valkey is given a set for each cause, untimed.
"""

import itertools
import json
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import polars as pl

from harness import engines, files, resp, servers
from harness.bench import Bench, Side
from harness.results import Result, duration
from harness.servers import Server
from harness.serving import numdip

DIMENSIONS = ["account", "carrier", "destination"]
FILTERS = {
    "stats, three filters": DIMENSIONS,
    "stats, three filters, one not summed": ["account", "carrier", "cause"],
}
QUERIES = 101
Terms = dict[str, str]
SETTINGS = '[routing]\nregion = "US"\ndestinations = { table = "places" }\n' + "".join(
    f'[carriers.c{number}]\ndeck = "flat"\n' for number in range(10)
)


def load_tables(bench: Bench) -> None:
    places = "prefix,name\n" + "".join(f"1{20 + number},d{number}\n" for number in range(20))
    for name, rows in (("places", places), ("flat", "prefix,rate\n1,0.006\n")):
        (bench.scratch / name).write_text(rows)
        bench.numdip("load", name, bench.scratch / name, "--key", "prefix", "--match", "prefix")


def feed(bench: Bench, server: Server, port: int, workload: str) -> float:
    """Sends a workload, and returns the server's seconds of CPU, with any work that follows."""
    before = server.cpu_seconds()
    resp.pipe(port, bench.generate(workload))
    time.sleep(1)
    return server.cpu_seconds() - before


def get(connection: HTTPConnection, query: str) -> list[dict[str, object]]:
    connection.request("GET", f"/v1/stats?{query}")
    return list(json.load(connection.getresponse())["rows"])


def run(bench: Bench) -> None:
    load_tables(bench)
    calls, seconds = int(3_000_000 * bench.scale), {}
    if bench.wants(title := "event intake, one event a call"):
        with numdip(bench, SETTINGS) as ours:
            seconds[title] = feed(bench, *ours["redis"], "call-ends")
        files.remove(bench.scratch / "store/.calls")
    with numdip(bench, SETTINGS) as ours:
        (server, port), http = ours["redis"], HTTPConnection("127.0.0.1", ours["http"][1])
        seconds["event intake, 2.7 events a call"] = feed(bench, server, port, "call-events")
        if bench.wants("event intake", *FILTERS, "stats, group-by"):
            race(bench, calls, port, http, seconds)
        # The server closes a connection that has been idle.
        http.close()
        size = server.memory() / calls
        bench.at_most("memory for each call held", size, 60, " bytes")
        since = 1_772_323_200_000 + int(86_400_000 * bench.scale) - 3_600_000
        asked = (f"since={since}&where=account=a{number % 50}" for number in itertools.count())
        taken = bench.time(Side("numdip", lambda: get(http, next(asked))), QUERIES)
        bench.report(f"stats of the last hour, of {calls:,} calls", duration(taken))
    start = time.perf_counter()
    with numdip(bench, SETTINGS):
        bench.at_most(f"restart with {calls:,} calls", time.perf_counter() - start, 5, " s")


def race(
    bench: Bench, calls: int, port: int, http: HTTPConnection, seconds: dict[str, float]
) -> None:
    records = bench.workload("calls")
    enums = [*DIMENSIONS, "cause"]
    frame = pl.read_csv(
        records, columns=[*enums, "start", "duration"], schema_overrides={"cause": pl.String}
    )
    frame = frame.cast({name: pl.Enum(frame[name].unique().sort()) for name in enums}).rechunk()
    check_measures(http, str(records))
    for title, query, key in (
        ("stats, group-by", "group_by=account,carrier", [pl.col("account"), pl.col("carrier")]),
        ("stats, time series", "every=5m", [pl.col("start") // 300_000]),
    ):
        sums = [
            pl.len(),
            (pl.col("duration") > 0).sum().alias("answered"),
            pl.col("duration").sum(),
        ]
        grouped = frame.lazy().group_by(key).agg(sums)
        asked = partial(get, http, f"{query}&measures=attempts,answered,minutes")
        sides = (
            Side("numdip", asked, counts_of(asked)),
            Side("Polars", grouped.collect, lens_of(grouped)),
        )
        bench.race(title, sides[0], [sides[1]], 2, 11)

    with servers.valkey() as (peer, peer_port):
        theirs = feed(bench, peer, peer_port, "call-sets")
        for title, taken in seconds.items():
            rates = (f"{calls / taken:,.0f} calls/s", f"Valkey {calls / theirs:,.0f} calls/s")
            bench.record(Result(title, *rates, f"{theirs / taken:.2f}x", "5x", theirs >= 5 * taken))
        bench.report(
            "memory for each call held, in Valkey", "", f"{peer.memory() / calls:.0f} bytes"
        )
        add_cause_sets(peer_port, records)
        race_filters(bench, frame, port, peer_port)


def add_cause_sets(port: int, records: Path) -> None:
    calls = pl.read_csv(records, columns=["id", "start", "cause"], infer_schema=False)
    for part in calls.iter_slices(100_000):
        rows = part.select("cause", "start", "id").iter_rows()
        resp.pipe(port, "".join(resp.encode("ZADD", *row) for row in rows))


def race_filters(bench: Bench, frame: pl.DataFrame, port: int, peer_port: int) -> None:
    ours, arrivals, valkey = (resp.Client(it) for it in (port, port, peer_port))
    ids = itertools.count()

    def arrive() -> None:
        for _ in range(5):
            arrivals.send("EVENT", f"live-{next(ids)}", "start", "account", "other")

    def in_numdip(terms: Terms) -> int:
        return int(str(ours("STATS", *map("=".join, terms.items()), "measures=attempts")[1]))

    def in_polars(terms: Terms) -> int:
        return int(frame.lazy().filter(**terms).select(pl.len()).collect().item())

    def in_valkey(terms: Terms) -> int:
        return int(str(valkey("ZINTERCARD", "3", *terms.values())))

    def side(name: str, count: Callable[[Terms], int], questions: list[Terms]) -> Side:
        """Each run asks the next question, so that none is asked twice."""
        unasked = iter(questions)
        before = arrive if name == "numdip" else lambda: None
        return Side(name, lambda: count(next(unasked)), before=before)

    for title, columns in FILTERS.items():
        questions = frame.select(columns).head(5000).unique(maintain_order=True).to_dicts()
        for name, count, some, target in (
            ("Valkey", in_valkey, questions, 100),
            ("Polars", in_polars, questions[200:], 4),
        ):
            sides = side("numdip", in_numdip, some), side(name, count, some)
            bench.race(f"{title}, beside {name}", sides[0], [sides[1]], target, QUERIES)


def counts_of(ask: Callable[[], list[dict[str, object]]]) -> Callable[[], object]:
    return lambda: sorted(str((row["attempts"], row["answered"])) for row in ask())


def lens_of(grouped: pl.LazyFrame) -> Callable[[], object]:
    return lambda: sorted(map(str, grouped.collect().select("len", "answered").rows()))


def check_measures(http: HTTPConnection, records: str) -> None:
    """Holds the measures to DuckDB's."""
    expected = engines.duck(f"""
        WITH calls AS (FROM read_csv('{records}')),
        steps AS (SELECT carrier, start AS time, 1 AS step FROM calls
                  UNION ALL SELECT carrier, start + duration * 1000, -1 FROM calls),
        levels AS (SELECT carrier, sum(sum(step)) OVER (PARTITION BY carrier ORDER BY time) AS level
                   FROM steps GROUP BY carrier, time)
        SELECT count(*), avg((duration > 0)::INT), avg((cause <> 34)::INT), avg(nullif(duration, 0)),
               sum(duration) / 60, sum(duration) / 10000,
               (SELECT max(level) FROM levels WHERE levels.carrier = calls.carrier)
        FROM calls GROUP BY carrier ORDER BY carrier""")
    names = ["attempts", "asr", "ner", "acd", "minutes", "cost", "channels_max"]
    for row, values in zip(get(http, "group_by=carrier"), expected, strict=True):
        if any(
            abs(float(str(row[name])) - value) > 1e-6
            for name, value in zip(names, values, strict=True)
        ):
            raise SystemExit(f"numdip found {row}, but DuckDB {values}")
