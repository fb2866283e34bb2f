"""Two servers that share their limits through a three-node Valkey cluster, or through one Valkey."""

import json
import random
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import redis

from programs import Numdip, free_port, is_listening, run, running, wait_until

TIMEOUT_SECONDS = 0.5
SETTINGS = """
    shared = {{ valkey = {urls}, password_file = "../password", timeout = "500ms", {more} }}
    routing = {{ region = "US", max_duration = "{longest}", emergency = {{ numbers = ["911"], carriers = ["alpha"] }} }}
    sip = {{ mode = "route", events = true }}
    carriers.alpha = {{ deck = "rates", host = "192.0.2.1", channels = 25 }}
    accounts.acme = {{ networks = ["127.0.0.1/32"] }}
    accounts.other = {{}}
    accounts.third = {{}}
    accounts.paid = {{ deck = "rates", prepaid = true }}

    [[rules]]
    name = "channels"
    per = ["account"]
    measure = "channels"
    max = 10

    [[rules]]
    name = "premium"
    when = ["called is +1900*"]
    per = ["account"]
    measure = "attempts"
    window = "2s"
    max = 1
    for = "1h"
"""


class Valkey:
    def __init__(self, folder, stack, nodes):
        self.folder, self.stack = folder, stack
        self.ports = [free_port(socket.SOCK_STREAM) for _ in range(nodes)]
        self.buses = [free_port(socket.SOCK_STREAM) for _ in range(nodes)]
        (folder / "password").write_text("hunter2\n")
        self.start()
        if nodes > 1:
            addresses = [f"127.0.0.1:{port}" for port in self.ports]
            run("valkey-cli", "-a", "hunter2", "--cluster", "create", *addresses, "--cluster-yes")
            wait_until(
                lambda: all(it.cluster("INFO")["cluster_state"] == "ok" for it in self.nodes())
            )

    def nodes(self):
        return [redis.Redis(port=port, password="hunter2") for port in self.ports]

    def start(self):
        """Each node keeps its place in the cluster, and none of its data."""
        self.servers = []
        for port, bus in zip(self.ports, self.buses, strict=True):
            options = [
                "--port",
                port,
                "--bind",
                "127.0.0.1",
                "--save",
                "",
                "--requirepass",
                "hunter2",
            ]
            if len(self.ports) > 1:
                options += ["--cluster-enabled", "yes", "--cluster-port", bus]
                options += ["--cluster-config-file", f"{port}.conf"]
            server = running(
                "valkey-server", *options, log=self.folder / f"{port}.log", cwd=self.folder
            )
            self.servers.append(self.stack.enter_context(server))
        wait_until(lambda: all(map(is_listening, self.ports)))

    def signal(self, number):
        for server in self.servers:
            server.send_signal(number)

    def kill(self):
        self.signal(signal.SIGKILL)
        wait_until(lambda: all(server.poll() is not None for server in self.servers))


class Site:
    def __init__(self, folder, stack, settings):
        folder.mkdir()
        self.numdip, self.stack, self.settings = Numdip(folder), stack, settings
        self.numdip.load("rates", "prefix,rate\n1,0.6\n", "--key", "prefix", "--match", "prefix")
        self.start()

    def start(self):
        self.server, self.ports = self.stack.enter_context(self.numdip.server(self.settings))

    def http(self, path, body=None):
        data = body and json.dumps(body).encode()
        with urlopen(f"http://127.0.0.1:{self.ports['http']}{path}", data) as reply:
            return json.load(reply)

    def route(self, id, account="acme", called="2025550143"):
        return self.http("/v1/route", {"id": id, "account": account, "called": called})

    def end(self, id, duration=0):
        self.http("/v1/events", {"id": id, "event": "end", "duration": duration})

    def standing(self):
        return self.http("/healthz")["shared"]["standing"]

    def count(self, query=""):
        return self.http(f"/v1/stats?{query}")["rows"][0]["attempts"]


def joined(sites):
    well = {"status": "ok", "shared": {"standing": "joined", "sites": len(sites), "silent": 0}}
    wait_until(lambda: all(site.http("/healthz") == well for site in sites))


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def start(nodes=3, more='prefix = "test"', longest="60s"):
            valkey = Valkey(tmp_path, stack, nodes)
            urls = json.dumps([f"redis://127.0.0.1:{port}" for port in valkey.ports])
            settings = SETTINGS.format(urls=urls, more=more, longest=longest)
            sites = [Site(tmp_path / name, stack, settings) for name in ("east", "west")]
            joined(sites)
            return valkey, sites

        yield start


def race(sites, calls):
    """Asks for (id, account) at each site by turns, all at once, and gives the ids that are allowed."""
    with ThreadPoolExecutor(40) as pool:
        answers = pool.map(lambda it: sites[it[0] % len(sites)].route(*it[1]), enumerate(calls))
        return [id for (id, _), answer in zip(calls, answers, strict=True) if answer["allow"]]


def hang_up(site, sites, ids):
    for id in ids:
        site.end(id)
    wait_until(lambda: all(it.count("where=live=true") == 0 for it in sites))


@pytest.mark.parametrize("nodes", [1, 3])
def test_racing_servers_admit_exactly_the_limit(start, nodes):
    _, sites = start(nodes)
    for turn in range(6):
        allowed = race(sites, [(f"{turn}-{call}", "acme") for call in range(10 + 40 * (turn % 2))])
        assert len(allowed) == 10
        hang_up(sites[turn % 2], sites, allowed)
    accounts = ["acme", "other", "third"]
    assert len(race(sites, [(f"all-{it}", accounts[it % 3]) for it in range(30)])) == 25


def test_every_protocol_shares_and_a_fraud_is_stopped_at_both_sites(start):
    _, (east, west) = start()
    pipeline = redis.Redis(port=east.ports["redis"], decode_responses=True).pipeline(False)
    for call in range(12):
        pipeline.execute_command("ROUTE", call, "acme", "", "2025550143").ping()
    pipeline.execute_command("EVENT", 0, "end")
    replies = pipeline.execute()
    assert [it[1] for it in replies[:24:2]] == ["true"] * 10 + ["false"] * 2
    assert replies[0][-2:] == ["degraded", "false"] and all(replies[1:24:2])
    wait_until(lambda: west.count("where=live=true") == 9)
    for kind, status in ((socket.SOCK_DGRAM, b"302"), (socket.SOCK_STREAM, b"603")):
        with socket.socket(type=kind) as switch:
            switch.settimeout(10)
            switch.connect(("127.0.0.1", west.ports["sip"]))
            head = "INVITE sip:2025550143@x SIP/2.0\r\nVia: SIP/2.0/UDP x;rport\r\nFrom: <sip:a@x>"
            head += f";tag=1\r\nTo: <sip:b@x>\r\nCall-ID: s{kind}\r\nCSeq: 1 INVITE\r\n"
            switch.send(f"{head}Content-Length: 0\r\n\r\n".encode())
            assert switch.recv(4096).startswith(b"SIP/2.0 " + status)

    assert [east.route(id, "other", "9005550143")["allow"] for id in "pq"] == [True, False]
    wait_until(lambda: west.http("/v1/blocks")["rows"])
    assert "held until" in west.route("r", "other", "9005550143")["reason"]


def test_the_calls_of_a_killed_server_are_released_by_their_hang_ups(start):
    _, (east, west) = start()
    calls = race([east], [(f"e{call}", "acme") for call in range(10)])
    east.server.kill()
    assert not west.route("full")["allow"]
    wait_until(lambda: west.http("/healthz")["shared"]["silent"] == 1)
    hang_up(west, [west], calls)
    assert len(race([west], [(f"w{call}", "acme") for call in range(20)])) == 10
    east.start()
    joined([east, west])
    assert (east.count(), east.count("where=live=true")) == (20, 10)


def test_each_keeps_to_its_share_or_refuses_while_valkey_is_down(start):
    valkey, sites = start()
    valkey.kill()
    wait_until(lambda: all(site.standing() == "cut_off" for site in sites))
    assert sites[0].http("/healthz")["status"] == "degraded"
    for number, site in enumerate(sites):
        answers = [site.route(f"{number}-{call}") for call in range(7)]
        assert [it["allow"] for it in answers] == [True] * 5 + [False] * 2
        assert all(it["degraded"] for it in answers)
    valkey.start()
    joined(sites)
    assert [site.count("where=live=true") for site in sites] == [10, 10]
    assert "hunter2" not in (sites[0].numdip.folder / "numdip.log").read_text()


def test_a_setting_makes_it_refuse_all_but_emergency_calls(start):
    valkey, (east, _) = start(1, 'when_down = "refuse"')
    valkey.kill()
    assert east.route("a")["rule"] == "cut off"
    assert east.route("b", called="911")["allow"]
    with pytest.raises(HTTPError, match="503"):
        east.http("/readyz")


def test_pausing_killing_and_restarting_valkey_under_load(start):
    valkey, sites = start()
    stop, waits, talks, credits = threading.Event(), [], [], []

    def top_up():
        credits.append(20)
        sites[len(credits) % 2].http("/v1/accounts/paid/credit", {"id": len(credits), "amount": 20})

    def traffic(seed):
        choices = random.Random(seed)
        for call in range(10**9):
            id, account, asked = (
                f"{seed}-{call}",
                choices.choice(["paid", "acme"]),
                time.monotonic(),
            )
            answer = choices.choice(sites).route(id, account)
            waits.append(time.monotonic() - asked)
            if answer["allow"]:
                talks.append((account, answer["max_seconds"]))
                assert sum(talk for whose, talk in talks if whose == "paid") <= 100 * sum(credits)
                choices.choice(sites).end(id, answer["max_seconds"])
            if stop.wait(0.01):
                return

    with ThreadPoolExecutor(4) as pool:
        load = [pool.submit(traffic, seed) for seed in range(4)]
        pause, resume = (lambda it=it: valkey.signal(it) for it in (signal.SIGSTOP, signal.SIGCONT))
        try:
            for fault, mend in ((pause, resume), (valkey.kill, valkey.start)):
                top_up()
                fault()
                try:
                    wait_until(lambda: all(site.standing() == "cut_off" for site in sites))
                    calls = len(waits)
                    wait_until(lambda calls=calls: len(waits) > calls + 300)
                finally:
                    mend()
                joined(sites)
        finally:
            stop.set()
        for it in load:
            it.result()
    spent = sum(talk for account, talk in talks if account == "paid")
    assert spent > 1000
    # A decision that waited for the paused Valkey would take until its connection gave up, or longer.
    assert max(waits) < 3 * TIMEOUT_SECONDS
    for site in sites:
        wait_until(lambda site=site: site.count("where=live=true") == 0)
        assert site.count() == len(talks)
        balance = Decimal(site.http("/v1/accounts/paid")["balance"])
        assert balance == sum(credits) - Decimal(spent) / 100


def test_the_calls_of_a_killed_server_are_released_by_their_leases(start):
    _, (east, west) = start(1, longest="3s")
    for id in race([east], [(f"e{call}", "acme") for call in range(10)]):
        east.http("/v1/events", {"id": id, "event": "answer"})
    wait_until(lambda: west.count("where=answered=true") == 10)
    east.server.kill()
    wait_until(lambda: west.http("/v1/stats")["rows"][0]["expired"] == 10)
    wait_until(lambda: west.http("/healthz")["shared"]["silent"] == 1)
    assert len(race([west], [(f"w{call}", "acme") for call in range(20)])) == 10


def test_a_server_on_a_copy_of_anothers_disk_gives_way_and_returns_as_its_own_site(start):
    valkey, sites = start(1)
    (node,) = valkey.nodes()
    twin, logs = node.keys("test:process:*")[0], [it.numdip.folder / "numdip.log" for it in sites]

    def sign_in_as_an_earlier_process():
        node.set(twin, 1)
        return any("copy of this store" in log.read_text() for log in logs)

    wait_until(sign_in_as_an_earlier_process)
    (copy,) = (it for it, log in zip(sites, logs, strict=True) if "copy" in log.read_text())
    copy.server.kill()
    copy.server.wait()
    copy.start()
    wait_until(lambda: node.scard("test:sites") == 3)
