"""Decide on calls under 200 rules and 20 decks, beside a Lua script in Valkey, and rate files.

Every rule applies to every call: four filters, five sets of dimensions, and ten pairs of a measure
and a window. Each decision dips the number and takes a lease. The script only reads 200 counters,
with one MGET, and compares each with a limit.
"""

import itertools
import json
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import files, process, resp, servers
from harness.bench import Bench, Side
from harness.results import Result, duration
from harness.servers import Server
from harness.serving import numdip

FILTERS = [[], ["called is +1*"], ["account!=test"], ["destination!=XX", "hour>=0"]]
SCOPES = [[], ["account"], ["destination"], ["account", "destination"], ["account", "hour"]]
# Each call has a new caller and a new number, so with these 80 of its rules start new counters.
NEW_SCOPES = [[], ["account"], ["account", "destination"], ["account", "caller"], ["called"]]
MEASURES = [
    *(("attempts", "1s"), ("attempts", "10s"), ("attempts", "12h"), ("channels", "1m")),
    *(("spend", "5m"), ("spend", "1h"), ("minutes", "1h"), ("acd", "30m"), ("pdd", "30m")),
    ("sequential", "5m"),
]
LUA = """for _, count in ipairs(redis.call('MGET', unpack(KEYS))) do
    if tonumber(count) > 1e9 then return 0 end
end return 1"""
CALLS = 100_000


def settings(accounts: int, scopes: list[list[str]] = SCOPES) -> str:
    rules = (
        f'[[rules]]\nname = "r{number}"\nwhen = {when}\nper = {per}\nmeasure = "{measure}"\nwindow = "{window}"\nmax = 1e9\n'
        for number, (when, per, (measure, window)) in enumerate(
            itertools.product(FILTERS, scopes, MEASURES)
        )
    )
    carriers = (f'[carriers.c{it}]\ndeck = "deck{it}"\nhost = "192.0.2.{it}"\n' for it in range(20))
    customers = (f'[accounts.a{it}]\ndeck = "retail"\n' for it in range(accounts))
    return "".join([*rules, *carriers, *customers])


def routes(bench: Bench, accounts: int, seed: int) -> list[process.Argument]:
    return [bench.tools / "generate", "call-routes", f"--accounts={accounts}", f"--round={seed}"]


def rate(server: Server, port: int, commands: list[process.Argument] | str, count: int) -> float:
    before = server.cpu_seconds()
    resp.pipe(port, commands)
    time.sleep(0.3)
    return count / (server.cpu_seconds() - before)


def in_valkey(bench: Bench) -> float:
    with servers.valkey() as (server, port):
        client = resp.Client(port)
        resp.pipe(
            port, "".join(f"SET a{a}:r{rule} {rule}\r\n" for a in range(50) for rule in range(200))
        )
        script = str(client("SCRIPT", "LOAD", LUA))
        keys = [[f"a{a}:r{rule}" for rule in range(200)] for a in range(50)]
        commands = "".join(
            resp.encode("EVALSHA", script, "200", *keys[call % 50]) for call in range(10_000)
        )
        return statistics.median(rate(server, port, commands, 10_000) for _ in range(bench.runs))


def load_tables(bench: Bench) -> None:
    bench.load_ported()
    prefixes = ["-", "--key", "prefix", "--match", "prefix"]
    for number in range(20):
        bench.numdip(
            "load", f"deck{number}", *prefixes, feed=bench.generate("deck", f"--round={number}")
        )
    bench.numdip("load", "retail", *prefixes, feed=["printf", "prefix,rate\\n1,0.05\\n"])


def run(bench: Bench) -> None:
    load_tables(bench)
    if bench.wants("decisions"):
        decisions(bench)
    if bench.wants(title := "rate cdr"):
        calls, out = bench.workload("cdr"), bench.scratch / "out"

        def seconds(*args: str) -> float:
            work = partial(bench.numdip, args[0], calls, *args[1:], "--region=US", "--out", out)
            return bench.time(Side("numdip", work, before=partial(files.remove, out)))

        plain = seconds("enrich", "--from=deck0", "--by=lrn", "--add=rate", "--add=increment")
        bench.report(
            title,
            duration(seconds("rate", "--deck=deck0")),
            f"enrich from the same deck {duration(plain)}",
        )


def decisions(bench: Bench) -> None:
    calls, rounds = bench.scratch / "store/.calls", itertools.count()

    def ours(
        accounts: int,
        is_busy: bool = False,
        is_queried: bool = False,
        scopes: list[list[str]] = SCOPES,
    ) -> float:
        """A busy server already has its stored calls, and 100,000 live ones."""
        if not is_busy:
            files.remove(calls)
        with numdip(bench, settings(accounts, scopes)) as listeners, ThreadPoolExecutor() as pool:
            (server, port), done = listeners["redis"], threading.Event()
            resp.pipe(port, routes(bench, accounts, next(rounds)))

            def query() -> None:
                client = resp.Client(port)
                while is_queried and not done.wait(0.01):
                    client("STATS", "account=a1", "since=1h", "measures=attempts,asr")

            queries = pool.submit(query)
            try:
                rates = [
                    rate(server, port, routes(bench, accounts, next(rounds)), CALLS)
                    for _ in range(bench.runs)
                ]
            finally:
                done.set()
            queries.result()
            totals = resp.Client(port)("STATS", "since=1h", "measures=refused")
            if totals != ["refused", "0"]:
                raise SystemExit(f"decisions: some calls were refused: {totals}")
            return statistics.median(rates)

    def in_process(accounts: int) -> dict[str, float]:
        (bench.scratch / "numdip.toml").write_text(settings(accounts))
        command = [
            bench.tools / "decisions",
            bench.scratch / "store",
            bench.scratch / "numdip.toml",
        ]
        with subprocess.Popen(
            routes(bench, accounts, next(rounds)), stdout=subprocess.PIPE
        ) as source:
            return dict(json.loads(process.run(command, source.stdout)))

    base, theirs = ours(50), in_valkey(bench)
    figures = (f"{base:,.0f}/s", f"Valkey {theirs:,.0f}/s", f"{base / theirs:.2f}x")
    bench.record(Result("decisions, pipelined", *figures, "10x", base >= 10 * theirs))
    waits = in_process(50)
    bench.at_most(
        "decisions: 99th percentile",
        waits["p99_us"],
        100,
        " µs",
        f"median {waits['median_us']:.0f} µs",
    )
    if bench.wants("decisions, at scale"):
        fresh = ours(50, scopes=NEW_SCOPES)
        bench.report(
            "decisions, with 80 new counters each",
            f"{fresh:,.0f}/s",
            f"{fresh / theirs:.1f}x Valkey",
        )
        queried = ours(50, is_queried=True)
        bench.at_most(
            "decisions, with 100 queries a second: CPU for each",
            base / queried,
            1,
            "x",
            f"{queried:,.0f}/s",
        )
        files.remove(calls)
        bench.numdip("calls", "import", "-", "--region=US", feed=bench.generate("calls"))
        title, busy = (
            f"decisions, with 10,000 accounts and {3 * bench.scale:g} M stored calls",
            ours(10_000, is_busy=True),
        )
        bench.at_most(f"{title}: CPU for each", base / busy, 1, "x", f"{busy:,.0f}/s")
        bench.at_most(f"{title}: 99th percentile", in_process(10_000)["p99_us"], 100, " µs")
