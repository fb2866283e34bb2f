"""Do everything at once for half an hour for each unit of scale, and kill the server now and then.

Look-ups, routed calls with their events, top-ups, deliveries and scans each have a client, which
sends again whatever was not acknowledged. Calls are kept for five minutes, and history for two, so
that the store can level off.
"""

import itertools
import json
import os
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from decimal import Decimal
from http.client import HTTPConnection, HTTPException
from signal import SIGKILL
from typing import Any

from harness import files
from harness.bench import Bench
from harness.results import megabytes
from harness.servers import free_port, running
from harness.serving import pairs

SECONDS = 1800
CALLS_A_SECOND = 1000
SETTINGS = """
    calls = { horizon = "3m", keep = "5m" }
    routing.max_duration = "1m"
    carriers.alpha.deck = "rates"
    accounts.paid = { deck = "rates", prepaid = true }
    rules = [
        { name = "channels", per = ["account"], measure = "channels", max = 1000 },
        { name = "pumping", per = ["caller", "called"], measure = "attempts", window = "1m", max = 9 },
    ]
"""


@dataclass
class Clients:
    """Each of the methods that take a count does one piece of work, and checks its answer."""

    port: int
    rows: list[list[str]]
    local: threading.local = field(default_factory=threading.local)
    delivered: int = -1

    def ask(self, method: str, path: str, body: object = None) -> Any:
        text = body if isinstance(body, str | None) else json.dumps(body)
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            connection = vars(self.local).setdefault(
                "connection", HTTPConnection("127.0.0.1", self.port)
            )
            try:
                connection.request(method, f"/v1/{path}", text)
                reply = connection.getresponse()
                answer = reply.read()
            except (OSError, HTTPException):
                connection.close()
                time.sleep(0.05)
                continue
            check(reply.status == 200, f"{path}: {answer!r}")
            return json.loads(answer)
        raise SystemExit(f"{path}: the server did not come back")

    def look_up(self, _: int) -> None:
        rows, delivered = random.sample(self.rows, 100), self.delivered
        found = self.ask("POST", "lookup/ported", [number for number, _ in rows])
        check([it["record"]["lrn"] for it in found] == [lrn for _, lrn in rows], "a wrong look-up")
        if delivered >= 0:
            lrn = self.ask("GET", "lookup/ported/9992000000")["record"]["lrn"]
            check(int(lrn) >= delivered, "a delivery was lost")

    def call(self, count: int) -> None:
        """A hundred calls, each of which talks for a second and so costs a cent."""
        self.ask("POST", "accounts/paid/credit", {"id": count, "amount": 100 if count == 0 else 1})
        ids = [f"{count}-{it}" for it in range(100)]
        for id in ids:
            caller, called = (random.choice(self.rows)[0] for _ in range(2))
            decision = self.ask(
                "POST", "route", {"id": id, "account": "paid", "caller": caller, "called": called}
            )
            check(decision["allow"], f"a call was refused: {decision}")
        events = (
            {"id": id, **it}
            for id in ids
            for it in ({"event": "answer"}, {"event": "end", "duration": 1})
        )
        self.ask("POST", "events", "".join(json.dumps(it) + "\n" for it in events))
        account = self.ask("GET", "accounts/paid")
        check(Decimal(account["available"]) == Decimal(account["balance"]) == 99, f"{account}")

    def deliver(self, count: int) -> None:
        rows = "".join(f"{9_992_000_000 + row * 7},{count}\n" for row in range(1000))
        self.ask("PATCH", "tables/ported", "number,lrn\n" + rows)
        self.delivered = count

    def scan(self, _: int) -> None:
        found = self.ask("POST", "scan/ported", {"where": ["lrn>1000000"], "count": True})
        check(found["count"] == len(self.rows), f"a scan found {found}")
        self.ask("GET", "stats?since=1m&every=5s&group_by=carrier")


def check(holds: bool, why: str) -> None:
    if not holds:
        raise SystemExit(why)


def run(bench: Bench) -> None:
    bench.load_ported("--history=2m")
    rates = ["printf", "prefix,rate,increment\\n1,0.6,1/1\\n"]
    bench.numdip("load", "rates", "-", "--key=prefix", "--match=prefix", feed=rates)
    (config := bench.scratch / "numdip.toml").write_text(SETTINGS)
    clients, end = (
        Clients(free_port(), list(pairs(bench))),
        time.monotonic() + SECONDS * bench.scale,
    )
    serve = bench.command("serve", "--config", config, f"--http=127.0.0.1:{clients.port}")

    def repeat(work: Callable[[int], None], each_second: float) -> int:
        start, count = time.monotonic(), 0
        while time.monotonic() < end:
            work(count)
            count += 1
            time.sleep(max(0, start + count / each_second - time.monotonic()))
        return count

    paces = {
        clients.look_up: 20,
        clients.call: CALLS_A_SECOND / 100,
        clients.deliver: 1,
        clients.scan: 0.5,
    }
    with ThreadPoolExecutor(len(paces)) as pool:
        work, samples = [pool.submit(repeat, *it) for it in paces.items()], []
        for kills in itertools.count():
            with running(serve, "ready\n") as server:
                # One life in five is long, so that a leak could show.
                dies = time.monotonic() + random.uniform(20, 40) * (8 if kills % 5 == 4 else 1)
                while time.monotonic() < dies and not any(it.done() for it in work):
                    time.sleep(1)
                    samples.append((server.memory("Pss_Anon"), disk(bench)))
                if any(it.done() for it in work):
                    end = 0
                    lookups, calls, deliveries, scans = (it.result() for it in work)
                    attempts = clients.ask("GET", "stats?measures=attempts")["rows"][0]["attempts"]
                    break
                os.kill(server.pid, SIGKILL)
    check(attempts == 100 * calls, f"{100 * calls} calls were made, and {attempts} are known")
    bench.numdip("verify")
    done = f"{100 * lookups:,} look-ups, {attempts:,} calls, {deliveries:,} deliveries, {scans:,} scans"
    bench.report(f"everything together, with {kills} kills", done, "nothing acknowledged was lost")
    fifths = [samples[len(samples) * it // 5 : len(samples) * (it + 1) // 5] for it in range(5)]
    for place, title in enumerate(("private memory", "disk")):
        bench.report(
            f"the most {title} in each fifth",
            ", ".join(megabytes(max(it[place] for it in part)) for part in fifths),
        )


def disk(bench: Bench) -> int:
    """The store's size. A file may go while it is being counted."""
    while True:
        try:
            return files.size(bench.scratch / "store")
        except FileNotFoundError:
            continue
