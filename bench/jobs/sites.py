"""Decide on calls at two servers that share their limits through Valkey, beside a single server.

The calls and the rules are those of `route`. All three processes share the machine with the client.
"""

import itertools
import json
import statistics
import time
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

from harness import files, resp, servers
from harness.bench import Bench
from harness.serving import Listener, numdip
from jobs.route import CALLS, load_tables, routes, settings

ASKED = 5000
JOIN_SECONDS = 30


def percentile(waits: list[float]) -> float:
    return statistics.quantiles(waits, n=100)[98]


def measure(bench: Bench, title: str, ours: Listener, others: dict[str, servers.Server]) -> None:
    every, rates = {"the server": ours[0], **others}, []
    resp.pipe(ours[1], routes(bench, 50, 0))
    for seed in range(1, bench.runs + 1):
        before, start = [it.cpu_seconds() for it in every.values()], time.perf_counter()
        resp.pipe(ours[1], routes(bench, 50, seed))
        taken = time.perf_counter() - start
        time.sleep(1)
        rates.append(
            [
                taken,
                *(it.cpu_seconds() - then for it, then in zip(every.values(), before, strict=True)),
            ]
        )
    wall, *costs = (statistics.median(it) for it in zip(*rates, strict=True))
    each = ", ".join(
        f"{name} {cost / CALLS * 1e6:.1f} µs" for name, cost in zip(every, costs, strict=True)
    )
    bench.report(f"{title}: pipelined", f"{CALLS / wall:,.0f}/s", f"CPU for each: {each}")
    client, waits = resp.Client(ours[1]), []
    for call in range(ASKED):
        start = time.perf_counter()
        answer = client(
            "ROUTE", f"one-{call}", f"a{call % 50}", "3125550101", f"{2025550000 + call}"
        )
        waits.append((time.perf_counter() - start) * 1e6)
        if answer[1] != "true" or answer[-2:] == ["degraded", "true"]:
            raise SystemExit(f"{title}: {answer}")
    bench.report(
        f"{title}: one at a time",
        f"median {statistics.median(waits):.0f} µs, 99th percentile {percentile(waits):.0f} µs",
    )


def scripts_run(valkey: resp.Client) -> int:
    text = str(valkey("INFO", "commandstats"))
    return sum(int(line.split("=")[1].split(",")[0]) for line in text.split() if "_eval" in line)


def wait_until_joined(sites: list[Listener]) -> None:
    """Waits for each server to be in touch with all the others."""
    well = {"standing": "joined", "sites": len(sites), "silent": 0}
    deadline = time.monotonic() + JOIN_SECONDS
    for _, port in sites:
        with closing(HTTPConnection("127.0.0.1", port)) as http:
            while True:
                http.request("GET", "/healthz")
                if (health := json.load(http.getresponse()))["shared"] == well:
                    break
                if time.monotonic() > deadline:
                    raise SystemExit(f"a server did not join the others: {health}")
                time.sleep(0.05)


def run(bench: Bench) -> None:
    west = replace(bench, scratch=bench.scratch / "west")
    for site in (bench, west):
        load_tables(site)
    with numdip(bench, settings(50)) as alone:
        measure(bench, "a single server", alone["redis"], {})
    files.remove(bench.scratch / "store/.calls")
    with servers.valkey() as (valkey, port):
        shared = f'shared.valkey = "redis://127.0.0.1:{port}"\n' + settings(50)
        with numdip(bench, shared) as here, numdip(west, shared) as there:
            wait_until_joined([here["http"], there["http"]])
            measure(
                bench,
                "two servers",
                here["redis"],
                {"the other": there["redis"][0], "Valkey": valkey},
            )
            east, other, counted = (
                resp.Client(it) for it in (here["redis"][1], there["redis"][1], port)
            )
            before = scripts_run(counted)
            for call in range(100):
                east("ROUTE", f"counted-{call}", "a1", "3125550101", "2025550143")
            bench.report(
                "scripts run for each call, one at a time",
                f"{(scripts_run(counted) - before) / 100:g}",
            )
            waits = []
            for count in itertools.islice(itertools.count(1), 300):
                start = time.perf_counter()
                east.send("EVENT", f"seen-{count}", "start", "account", "watched")
                while other("STATS", "account=watched", "measures=attempts")[1] != str(count):
                    time.sleep(0.0005)
                waits.append((time.perf_counter() - start) * 1000)
                east.read()
            bench.at_most(
                "an event shows at the other server: the longest wait",
                max(waits),
                100,
                " ms",
                f"median {statistics.median(waits):.1f} ms",
            )
