"""Merge small deliveries into large tables, pile up deltas, and take ten sources' deliveries."""

import itertools
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import files, process, servers
from harness.bench import Bench, Side
from harness.results import duration, megabytes
from jobs import get, reload

SOURCES = [f"source{number}" for number in range(10)]


def run(bench: Bench) -> None:
    cases = {"merge 1,000 rows": merge, "after 300 deltas": deltas, "ten sources": sources}
    for title, case in cases.items():
        if bench.wants(title):
            case(bench, title)


def merge(bench: Bench, title: str) -> None:
    def seconds(millions: int) -> float:
        store, delta, rounds = f"nation-{millions}", bench.scratch / "delta.csv", itertools.count(1)
        scale = str(bench.scale * millions / 65)
        generate: list[process.Argument] = [bench.tools / "generate", "nation", "--scale", scale]
        bench.numdip(
            "load", "nation", "-", "--key=number", "--region=US", store=store, feed=generate
        )

        def next_delta() -> None:
            process.run([*generate, delta, "--delta", "1000", "--round", str(next(rounds))])

        load = partial(bench.numdip, "load", "nation", delta, "--merge", store=store)
        return bench.time(Side("numdip", load, before=next_delta), 15)

    small, large = seconds(1), seconds(100)
    figures = f"into 1 M {duration(small)}, into 100 M {duration(large)}"
    bench.at_most(title, large / small, 2, "x", figures)


def deltas(bench: Bench, title: str) -> None:
    calls, out = bench.workload("cdr"), bench.scratch / "out"
    for store in ("fresh", "aged"):
        rows = json.loads(bench.load_ported("--json", store=store))
    for number in range(1, 301):
        delta = bench.generate("ported", "--delta", str(rows["keys"] // 1000), f"--round={number}")
        bench.numdip("load", "ported", "-", "--merge", store="aged", feed=delta)

    def enrich(store: str) -> float:
        options = ["--from", "ported", "--by", "called", "--set", "lrn"]
        work = partial(bench.numdip, "enrich", calls, *options, "--out", out, store=store)
        return bench.time(Side("numdip", work, before=partial(files.remove, out)))

    lookups = get.batched(bench, "aged")["table_ns"] / get.batched(bench, "fresh")["table_ns"]
    bench.at_most(f"{title}: look-ups", lookups, 1.3, "x")
    bench.at_most(f"{title}: enrich", enrich("aged") / enrich("fresh"), 1.3, "x")
    size = files.size(bench.scratch / "aged") / files.size(bench.scratch / "fresh")
    bench.at_most(f"{title}: size with history", size, 3, "x")


def sources(bench: Bench, title: str) -> None:
    """Each source delivers again with 1% changed. PostgreSQL takes two at a time."""

    def delivery(source: str, number: int) -> Path:
        options = ["--source", source, "--round", str(number)]
        return bench.workload("scrape", *options, name=f"scrape-{source}-{number}")

    def ours(number: int) -> int:
        load = partial(bench.numdip, "load", "sites", *reload.OPTIONS, "--json")
        summaries = (load(delivery(source, number), "--source", source) for source in SOURCES)
        return sum(json.loads(summary)["changed"] for summary in summaries)

    ours(0)
    [delivery(source, 1) for source in SOURCES]
    before, start = files.snapshot(bench.scratch / "store"), time.perf_counter()
    changed = ours(1)
    seconds, written = time.perf_counter() - start, files.size(bench.scratch / "store", before)

    with servers.postgres() as url, ThreadPoolExecutor(2) as pool:

        def sql(*statements: str) -> str:
            commands = [f"--command={statement}" for statement in statements]
            return subprocess.check_output(["psql", "-XAt", url, *commands], text=True)

        def upsert(number: int, source: str) -> int:
            # ON CONFLICT would lock, and so log, even the rows that it leaves as they are.
            # A subquery goes by the index, and is twice as quick here as NOT EXISTS.
            tag = sql(
                "CREATE TEMPORARY TABLE fresh (record jsonb)",
                f"\\copy fresh FROM '{delivery(source, number)}'",
                """INSERT INTO sites SELECT *
                   FROM (SELECT record->>'id' AS id, record - 'psi' - 'id' AS record FROM fresh) new
                   WHERE record IS DISTINCT FROM (SELECT record FROM sites WHERE sites.id = new.id)
                   ON CONFLICT (id) DO UPDATE SET record = excluded.record""",
            )
            return int(tag.split()[-1])

        sql("CREATE TABLE sites (id text PRIMARY KEY, record jsonb)")
        list(pool.map(partial(upsert, 0), SOURCES))
        sql("VACUUM ANALYZE", "CHECKPOINT")
        place, start = sql("SELECT pg_current_wal_lsn()").strip(), time.perf_counter()
        if sum(pool.map(partial(upsert, 1), SOURCES)) != changed:
            raise SystemExit(f"{title}: PostgreSQL did not find {changed} changes")
        taken = time.perf_counter() - start
        logged = int(sql(f"SELECT pg_current_wal_lsn() - '{place}'"))
    theirs = f"PostgreSQL {duration(taken)}, {megabytes(logged)} of log"
    bench.report(title, f"{duration(seconds)}, {megabytes(written)} written", theirs)
