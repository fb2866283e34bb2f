"""Calls from SIPp, which Kamailio routes as numdip says and reports back, to SIPp as two carriers."""

import csv
import json
import socket
from contextlib import contextmanager

import pytest

from programs import free_port, is_bound, kamailio, run, running, sipp, wait_until

SETTINGS = """
    carriers.alpha = {{ deck = "alpha", host = "127.0.0.1:{alpha}" }}
    carriers.beta = {{ deck = "beta", host = "127.0.0.1:{beta}" }}
    accounts.acme = {{}}

    [[rules]]
    name = "four channels"
    per = ["account"]
    measure = "channels"
    max = 4

    [[rules]]
    name = "failing"
    per = ["carrier", "destination"]
    measure = "asr"
    window = "6s"
    min = 0.5
    min_samples = 3
    action = "demote"
"""


def test_limits_failover_and_statistics(numdip):
    folder, proxy, ports = numdip.folder, free_port(), {"alpha": free_port(), "beta": free_port()}
    for name, rate in (("alpha", "0.01"), ("beta", "0.02")):
        numdip.load(name, f"prefix,rate\n1,{rate}\n", "--key", "prefix", "--match", "prefix")
    counted = {"SuccessfulCall(C)": 0, "FailedCall(C)": 0}

    @contextmanager
    def carrier(name, scenario):
        command = sipp(scenario, ports[name], folder / f"{name}-{scenario}.txt")
        with running(*command, log=folder / f"{name}.log", cwd=folder):
            wait_until(lambda: is_bound(ports[name]))
            yield

    def stats(*options):
        lines = numdip("stats", "--format", "jsonl", *options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def call(count, hold_ms=0, code=0):
        """Makes calls at once, and returns the messages that the caller saw."""
        options = ["-s", "2025550143", "-m", count, "-l", count, "-r", 100, "-d", hold_ms]
        options += ["-trace_stat", "-stf", "counts.csv", f"127.0.0.1:{proxy}"]
        run(*sipp("caller", free_port(), folder / "caller.txt", *options), code=code, cwd=folder)
        *_, last = csv.DictReader((folder / "counts.csv").read_text().splitlines(), delimiter=";")
        counted.update({name: total + int(last[name]) for name, total in counted.items()})
        wait_until(lambda: stats("--where", "live=true")[0]["attempts"] == 0)
        return (folder / "caller.txt").read_text()

    def first_route():
        options = ["--config", folder / "numdip.toml", "--account", "acme", "--json"]
        return json.loads(numdip("route", *options, "2025550143").stdout)["routes"][0]["carrier"]

    with (
        numdip.serving(SETTINGS.format(**ports)) as served,
        kamailio(
            folder, "route", proxy, NUMDIP=f"name=numdip;addr=127.0.0.1;port={served['redis']}"
        ),
        carrier("beta", "answering"),
    ):
        with carrier("alpha", "failing"):
            call(3)
            assert first_route() == "beta"
            call(2)
        assert (folder / "alpha-failing.txt").read_text().count("\nINVITE ") == 3
        with carrier("alpha", "answering"):
            wait_until(lambda: first_route() == "alpha")
            assert "SIP/2.0 603" in call(5, hold_ms=1500, code=1)

    (total,), legs = stats(), stats("--group-by", "carrier")
    assert list(counted.values()) == [9, 1] == [total["answered"], total["refused"]]
    assert (total["attempts"], total["channels_max"]) == (9, 4)
    assert [(it["attempts"], it["answered"]) for it in legs] == [(7, 4), (5, 5)]
    assert 1.5 <= legs[0]["acd"] < 3


@pytest.mark.parametrize(
    ("account", "is_cut_off", "status"),
    [("other", False, "403 Forbidden"), ("acme", True, "503 Service Unavailable")],
)
def test_refusals_have_the_codes_of_numdips_own_sip(numdip, account, is_cut_off, status):
    folder, proxy = numdip.folder, free_port()
    numdip.load("alpha", "prefix,rate\n1,0.01\n", "--key", "prefix", "--match", "prefix")
    settings = f'carriers.alpha = {{ deck = "alpha", host = "127.0.0.1:{free_port()}" }}\n'
    settings += "accounts.acme = {}\n"
    if is_cut_off:
        valkey = f"redis://127.0.0.1:{free_port(socket.SOCK_STREAM)}"
        settings += f'shared = {{ valkey = "{valkey}", when_down = "refuse" }}\n'
    with numdip.serving(settings) as served:
        address = f"name=numdip;addr=127.0.0.1;port={served['redis']}"
        with kamailio(folder, "route", proxy, NUMDIP=address, ACCOUNT=account):
            options = ["-s", "2025550143", "-m", 1, f"127.0.0.1:{proxy}"]
            run(*sipp("caller", free_port(), folder / "caller.txt", *options), code=1, cwd=folder)
    assert f"SIP/2.0 {status}" in (folder / "caller.txt").read_text()
