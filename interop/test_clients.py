"""dig, curl, redis-cli, redis-py and ioredis."""

import json

import pytest
import redis

from programs import run


def dig(ports, name, *options):
    return run("dig", "-r", "@127.0.0.1", "-p", ports["enum"], name, *options).stdout


def enum_name(digits):
    return ".".join(reversed(digits)) + ".e164.arpa"


@pytest.mark.parametrize("transport", ["+notcp", "+tcp", "+noedns"])
def test_dig_gets_naptr_records(ports, transport):
    for digits, parameters in [
        ("12025550143", ";npdi;rn=+13035550100"),
        ("12025550144", ";npdi"),
        ("12025550166", ";npdi;rn=D2%3B%3E%21%0D%0AVia%3A%20x"),
    ]:
        record = dig(ports, enum_name(digits), "NAPTR", "+short", transport)
        assert record.split()[2:] == [
            '"u"',
            '"E2U+pstn:tel"',
            f'"!^.*$!tel:+{digits}{parameters}!"',
            ".",
        ]


def test_dig_gets_each_status(numdip, ports):
    for name, kind, expected in [
        (
            enum_name("12025550143").upper(),
            "NAPTR",
            ["NOERROR", " aa ", ".E164.ARPA.", "ANSWER: 1"],
        ),
        (enum_name("12025550143"), "A", ["NOERROR", "ANSWER: 0", "SOA"]),
        (enum_name("1202"), "NAPTR", ["NOERROR", "ANSWER: 0"]),
        ("www.e164.arpa", "NAPTR", ["NXDOMAIN"]),
        ("example.com", "NAPTR", ["REFUSED"]),
    ]:
        reply = dig(ports, name, kind)
        assert all(part in reply for part in expected), reply
    with numdip.serving('[portability]\ntables = ["absent"]') as broken:
        assert "SERVFAIL" in dig(broken, enum_name("12025550143"), "NAPTR")


def curl(*args, **options):
    return run("curl", "--silent", "--show-error", "--noproxy", "*", *args, **options).stdout


def test_curl_delivers_and_looks_up(numdip, ports):
    root = f"http://127.0.0.1:{ports['http']}/v1"
    summary = curl(
        "-XPATCH", "-T-", f"{root}/tables/ported", input="number,lrn\n2025550150,3035550150\n"
    )
    assert json.loads(summary)["added"] == 1
    printed = numdip("get", "ported", "(202) 555-0150", "--format", "jsonl").stdout
    assert curl(f"{root}/lookup/ported/(202)%20555-0150") == printed
    answers = json.loads(curl("--json", '["2025550143", "2025550144"]', f"{root}/lookup/ported"))
    assert [answer["table"] for answer in answers] == ["ported", None]


def test_redis_cli_and_its_benchmark(ports):
    cli = ["redis-cli", "-h", "127.0.0.1", "-p", ports["redis"]]
    assert run(*cli, "GET", "ported:+1 202 555 0143").stdout == "3035550100\n"
    assert (
        run(*cli, "-3", "HGETALL", "ported:2025550143").stdout == "lrn 3035550100\ncarrier_id 12\n"
    )
    run("redis-benchmark", *cli[1:], "-n", 1000, "-P", 16, "-r", 1000, "GET", "ported:__rand_int__")


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py(ports, protocol):
    client = redis.Redis("127.0.0.1", ports["redis"], protocol=protocol, decode_responses=True)
    assert client.ping()
    assert client.mget("ported:2025550143", "ported:2025550144") == ["3035550100", None]
    assert client.hgetall("ported:2025550166") == {"lrn": "D2;>!\r\nVia: x", "carrier_id": "13"}
    assert client.hmget("ported:2025550143", ["carrier_id", "other"]) == ["12", None]
    for transaction in (False, True):
        pipeline = client.pipeline(transaction)
        pipeline.get("ported:2025550143").exists("ported:anonymous").get("ported:2025550144")
        assert pipeline.execute() == ["3035550100", 0, None]
    with pytest.raises(redis.ResponseError, match="no table"):
        client.get("absent:2025550143")


def test_ioredis(ports):
    script = f"""
        const client = new (require("ioredis"))({ports["redis"]}, "127.0.0.1");
        client.pipeline().get("ported:2025550143").hgetall("ported:2025550143").exec()
            .then(replies => console.log(JSON.stringify(replies)))
            .finally(() => client.quit());
    """
    assert json.loads(run("node", "--eval", script).stdout) == [
        [None, "3035550100"],
        [None, {"lrn": "3035550100", "carrier_id": "12"}],
    ]


def test_tls_and_tokens(numdip):
    cert = numdip.folder / "cert.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=numdip"
    run("openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1", cwd=numdip.folder)
    (numdip.folder / "read.token").write_text("secret\n")
    settings = """[access]
        tokens = [{ file = "read.token", may = "read" }]
        tls = { cert = "cert.pem", key = "key.pem" }"""
    with numdip.serving(settings) as ports:
        get = ["--cacert", cert, f"https://127.0.0.1:{ports['http']}/v1/lookup/ported/2025550143"]
        assert "3035550100" in curl("--oauth2-bearer", "secret", *get)
        assert "send a token" in curl(*get)

        def client(password):
            options = {"ssl": True, "ssl_ca_certs": cert, "retry": None}
            return redis.Redis("127.0.0.1", ports["redis"], password=password, **options)

        assert client("secret").get("ported:2025550143") == b"3035550100"
        for password in ("wrong", None):
            with pytest.raises(redis.AuthenticationError):
                client(password).get("ported:2025550143")
