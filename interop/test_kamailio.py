"""Calls from SIPp, through each Kamailio configuration in examples/, to SIPp as the carrier."""

from pathlib import Path

import pytest

from programs import free_port, is_bound, run, running, wait_until

EXAMPLES = Path(__file__).resolve().parents[1] / "examples/kamailio"
ADDRESSES = {
    "redirect": "sip:127.0.0.1:{sip}",
    "pdb": "127.0.0.1:{pdb}",
    "redis": "name=numdip;addr=127.0.0.1;port={redis}",
}


def sipp(role, port, messages, *options):
    local = ["-i", "127.0.0.1", "-p", port, "-ci", "127.0.0.1", "-mp", free_port() & ~3]
    traced = ["-trace_msg", "-message_file", messages]
    return ["sipp", "-sn", role, "-nostdin", *local, *traced, *options]


def call(folder, config, ports, number, code=0):
    """Makes a call, and returns the messages that the caller and the carrier saw."""
    proxy, carrier = free_port(), free_port()
    defines = [
        f"LISTEN=udp:127.0.0.1:{proxy}",
        f'CARRIER="127.0.0.1:{carrier}"',
        f'NUMDIP="{ADDRESSES[config].format(**ports)}"',
    ]
    kamailio = ["kamailio", "-DD", "-E", "-f", EXAMPLES / f"{config}.cfg", "-Y", folder]
    kamailio += [word for define in defines for word in ("-A", define)]
    seen = [folder / "caller.txt", folder / "carrier.txt"]
    with (
        running(*kamailio, log=folder / "kamailio.log"),
        running(*sipp("uas", carrier, seen[1]), log=folder / "carrier.log", cwd=folder),
    ):
        wait_until(lambda: is_bound(proxy) and is_bound(carrier))
        caller = sipp("uac", free_port(), seen[0], "-s", number, "-m", 1, f"127.0.0.1:{proxy}")
        run(*caller, code=code, cwd=folder)
    return [path.read_text() for path in seen]


@pytest.mark.parametrize(
    ("config", "number", "sent"),
    [
        ("redirect", "2025550143", "INVITE sip:+12025550143;npdi;rn=+13035550100@"),
        ("redirect", "+12025550144", "INVITE sip:+12025550144;npdi@"),
        ("redirect", "2025550166", ";npdi;rn=D2%3B%3E%21%0D%0AVia%3A%20x@"),
        ("pdb", "12025550143", "X-Carrier-Id: 12\n"),
        ("pdb", "12025550144", "X-Carrier-Id: 0\n"),
        ("redis", "2025550143", "INVITE sip:2025550143;npdi;rn=3035550100@"),
        ("redis", "2025550144", "INVITE sip:2025550144;npdi@"),
    ],
)
def test_a_call_is_dipped_and_completed(tmp_path, ports, config, number, sent):
    _, carrier = call(tmp_path, config, ports, number)
    assert sent in carrier
    assert "BYE sip:" in carrier


@pytest.mark.parametrize("config", ADDRESSES)
def test_a_missing_table_fails_the_call(numdip, config):
    numdip("drop", "ported")
    with numdip.serving() as ports:
        caller, carrier = call(numdip.folder, config, ports, "12025550143", code=1)
    assert "SIP/2.0 50" in caller
    assert "INVITE" not in carrier
