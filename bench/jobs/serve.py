"""Answer look-ups in each protocol, beside Valkey, nginx and NSD.

Rates are for each second of the server's CPU, since the client shares the machine. Every query is
a ported number, and every reply is checked.
"""

import statistics
from pathlib import Path

from harness import resp, servers
from harness.bench import Bench
from harness.results import Result, megabytes
from harness.servers import free_port, running
from harness.serving import Listener, Rate, numdip, pairs, press


def median(rates: list[Rate]) -> Rate:
    return Rate(*(statistics.median(getattr(it, name) for it in rates) for name in vars(rates[0])))


def race(
    bench: Bench, title: str, sides: dict[str, Listener], target: float, *options: str
) -> tuple[Rate, Rate]:
    """Presses numdip and its peer by turns."""
    rates: dict[str, list[Rate]] = {name: [] for name in sides}
    for _ in range(bench.runs):
        for name, listener in sides.items():
            rates[name].append(press(bench, listener, *options, *["--fixed"] * (name == "nginx")))
    (ours, theirs), peer = map(median, rates.values()), list(sides)[1]
    ratio = ours.keys / theirs.keys
    figures = (str(ours), f"{peer} {theirs}", f"{ratio:.2f}x", f"{target:g}x")
    bench.record(Result(title, *figures, ratio >= target))
    return ours, theirs


def beside_valkey(bench: Bench, ours: Listener) -> None:
    with servers.valkey() as peer:
        resp.pipe(peer[1], "".join(f"SET ported:{key} {lrn}\r\n" for key, lrn in pairs(bench)))
        sides = {"numdip": ours, "Valkey": peer}
        race(bench, "Redis MGET of 100, in keys", sides, 3, "mget")
        race(bench, "Redis GET, pipelined 64 deep", sides, 2, "get", "--depth=64")
        rates = race(bench, "Redis GET, not pipelined", sides, 1, "get")
        ours_us, theirs_us = (rate.p99_us for rate in rates)
        bench.at_most("Redis GET: 99th percentile", ours_us, theirs_us, " µs", "Valkey")


def beside_nginx(bench: Bench, ours: Listener) -> None:
    port, config = free_port(), bench.scratch / "nginx.conf"
    body = bench.numdip("get", "ported", next(pairs(bench))[0], "--format", "jsonl").strip()
    config.write_text(f"""
        daemon off; worker_processes auto; pid nginx.pid; error_log stderr notice; events {{}}
        http {{ access_log off; keepalive_requests 1000000000; default_type application/json;
                server {{ listen 127.0.0.1:{port}; return 200 '{body}\\n'; }} }}""")
    with running(["nginx", "-e", "stderr", "-p", bench.scratch, "-c", config], "worker") as peer:
        race(bench, "HTTP look-up", {"numdip": ours, "nginx": (peer, port)}, 0.8, "http")


def beside_nsd(bench: Bench, ours: Listener) -> None:
    def write_zone(path: Path) -> None:
        with path.open("w") as zone:
            zone.write("$ORIGIN e164.arpa.\n$TTL 60\n@ SOA @ @ 1 3600 600 604800 60\n@ NS ns.\n")
            for number, lrn in pairs(bench):
                record = f'10 100 "u" "E2U+pstn:tel" "!^.*$!tel:+1{number};npdi;rn=+1{lrn}!" .'
                zone.write(f"{'.'.join(number[::-1])}.1 NAPTR {record}\n")

    port, config = free_port(), bench.scratch / "nsd.conf"
    config.write_text(f"""
        server: ip-address: 127.0.0.1 port: {port} username: "" database: "" pidfile: ""
                zonelistfile: "" xfrdfile: "" rrl-ratelimit: 0 minimal-responses: yes
        remote-control: control-enable: no
        zone: name: e164.arpa zonefile: "{bench.kept("ported.zone", write_zone)}"
    """)
    with running(["nsd", "-d", "-c", config], "nsd started") as peer:
        race(bench, "ENUM", {"numdip": ours, "NSD": (peer, port)}, 1, "enum")
        sizes = f"numdip {megabytes(ours[0].memory())}, NSD {megabytes(peer.memory())}"
        bench.at_most("ENUM: memory", 100 * ours[0].memory() / peer.memory(), 10, "%", sizes)


def run(bench: Bench) -> None:
    bench.load_ported()
    ids = bench.scratch / "ids.csv"
    ids.write_text("n,carrier_id\n" + "".join(f"+1{n},{lrn[-3:]}\n" for n, lrn in pairs(bench)))
    bench.numdip("load", "ids", ids, "--key", "n")
    with numdip(bench, '[pdb]\ntables = ["ids"]') as ours:
        if bench.wants("Redis"):
            beside_valkey(bench, ours["redis"])
        if bench.wants("HTTP"):
            beside_nginx(bench, ours["http"])
        if bench.wants("ENUM"):
            beside_nsd(bench, ours["enum"])
        for title, name in (("SIP redirect", "sip"), ("pdb", "pdb")):
            if bench.wants(title):
                rates = [press(bench, ours[name], name) for _ in range(bench.runs)]
                bench.report(title, str(median(rates)))
    if bench.wants(title := "serving subscribers: private memory"):
        source = bench.workload("subscribers")
        bench.numdip("load", "subscribers", source, "--key", "msisdn", "--region", "KE")
        with numdip(bench) as ours, source.open() as rows:
            server, port = ours["redis"]
            keys = (row.split(",")[0] for row, _ in zip(rows, range(1_000_000), strict=False))
            resp.pipe(port, "".join(f"HGETALL subscribers:{key}\r\n" for key in keys))
            bench.at_most(title, server.memory("Pss_Anon") / 1e6, 64, " MB")
