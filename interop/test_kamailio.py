"""Calls from SIPp, through each Kamailio configuration that dips, to SIPp as the carrier."""

import pytest

from programs import free_port, is_bound, kamailio, run, running, sipp, wait_until

ADDRESSES = {
    "redirect": "sip:127.0.0.1:{sip}",
    "pdb": "127.0.0.1:{pdb}",
    "redis": "name=numdip;addr=127.0.0.1;port={redis}",
}


def call(folder, config, ports, number, code=0):
    """Makes a call, and returns the messages that the caller and the carrier saw."""
    proxy, carrier = free_port(), free_port()
    address = ADDRESSES[config].format(**ports)
    seen = [folder / "caller.txt", folder / "carrier.txt"]
    with (
        kamailio(folder, config, proxy, CARRIER=f"127.0.0.1:{carrier}", NUMDIP=address),
        running(*sipp("uas", carrier, seen[1]), log=folder / "carrier.log", cwd=folder),
    ):
        wait_until(lambda: is_bound(carrier))
        caller = sipp("uac", free_port(), seen[0], "-s", number, "-m", 1, f"127.0.0.1:{proxy}")
        run(*caller, code=code, cwd=folder)
    return [path.read_text() for path in seen]


@pytest.mark.parametrize(
    ("config", "number", "sent"),
    [
        ("redirect", "2025550143", "INVITE sip:+12025550143;npdi;rn=+13035550100@"),
        ("redirect", "+12025550144", "INVITE sip:+12025550144;npdi@"),
        ("redirect", "2025550166", ";npdi;rn=D2%3B%3E%21%0D%0AVia%3A%20x@"),
        ("redirect", "5550143", "INVITE sip:5550143@"),
        *((config, "911", "INVITE sip:911@") for config in ADDRESSES),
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
def test_a_short_code_is_completed_while_numdip_is_down(numdip, config):
    with numdip.serving() as ports:
        pass
    _, carrier = call(numdip.folder, config, ports, "911")
    assert "INVITE sip:911@" in carrier


@pytest.mark.parametrize("config", ADDRESSES)
def test_a_missing_table_fails_the_call(numdip, config):
    numdip("drop", "ported")
    with numdip.serving() as ports:
        caller, carrier = call(numdip.folder, config, ports, "12025550143", code=1)
    assert "SIP/2.0 50" in caller
    assert "INVITE" not in carrier
