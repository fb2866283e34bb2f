"""Look numbers up through every interface, in tables of other shapes than the standard one.

A server's figure is its CPU for each key. Every reply is checked.
"""

import json
import random
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from harness import process, serving
from harness.bench import Bench, Side

KEYS = 500_000
Rows = list[tuple[int, int]]
"""Numbers of ten digits, and their LRNs."""


def scattered(count: int) -> Rows:
    """Numbers that are spread over all area codes, so that few share a block."""
    draw = random.Random(1)
    numbers = draw.sample(range(2_000_000_000, 10_000_000_000), count)
    return [(number, 3_035_550_000 + draw.randrange(10_000)) for number in numbers]


def load(bench: Bench, header: str, lines: Iterable[str], *options: str) -> None:
    feed = bench.scratch / "feed.csv"
    feed.write_text(f"n,lrn,carrier_id{header}\n" + "".join(lines))
    bench.numdip("load", "ported", feed, "--key=n", "--region=US", *options)


def lines(rows: Rows, more: str = "") -> Iterator[str]:
    return (f"{number},{lrn},{lrn % 1000}{more}\n" for number, lrn in rows)


def plain(bench: Bench, count: int) -> Rows:
    load(bench, "", lines(rows := scattered(count)))
    return rows


def prefixes(bench: Bench) -> Rows:
    rows = list({number // 1000: (number, lrn) for number, lrn in scattered(KEYS)}.values())
    outer = {number // 10**digits for number, _ in rows for digits in (4, 7)}
    inner = [(number // 1000, lrn) for number, lrn in rows]
    keyed = lines(inner + [(prefix, 0) for prefix in outer])
    load(bench, "", (f"1{line}" for line in keyed), "--match=prefix")
    return rows


def ranges(bench: Bench) -> Rows:
    rows = list({number // 100: (number, lrn) for number, lrn in scattered(KEYS)}.values())
    spans = (f"{n - n % 100},{lrn},{lrn % 1000},{n - n % 100 + 99}\n" for n, lrn in rows)
    load(bench, ",last", spans, "--match=range", "--key-end=last")
    return rows


def dated(bench: Bench) -> Rows:
    rows = scattered(KEYS // 10)
    dates = (line for year in range(2005, 2025) for line in lines(rows, f",{year}-01-01"))
    load(bench, ",since", dates, "--effective=since")
    return rows


def wide(bench: Bench) -> Rows:
    rows, columns = scattered(KEYS // 10), range(200)
    cells = "".join(f",v{it}" for it in columns)
    load(bench, "".join(f",c{it}" for it in columns), lines(rows, cells))
    return rows


def sources(bench: Bench) -> Rows:
    rows = scattered(KEYS)
    for source in range(20):
        load(bench, "", lines(rows[source::20]), f"--source=s{source}")
    return rows


def shards(bench: Bench) -> Rows:
    rows, bucket = plain(bench, KEYS), bench.scratch / "bucket"
    bench.numdip("publish", bucket, "--shard-by=key", "--shards=256")
    shutil.rmtree(bench.scratch / "store")
    bench.numdip("follow", bucket, "--once")
    return rows


SHAPES: dict[str, Callable[[Bench], Rows]] = {
    "100 numbers": partial(plain, count=100),
    "scattered numbers": partial(plain, count=KEYS),
    "nested prefixes": prefixes,
    "ranges": ranges,
    "20 dates a number": dated,
    "200 columns": wide,
    "20 sources": sources,
    "256 shards": shards,
}


def run(bench: Bench) -> None:
    asked, store = bench.scratch / "asked.csv", bench.scratch / "store"
    for name, make in SHAPES.items():
        if not bench.wants(name):
            continue
        rows = make(bench)
        asked.write_text("n,lrn\n" + "".join(f"{number},{lrn}\n" for number, lrn in rows))
        get = bench.time(Side("numdip", partial(bench.numdip, "get", "ported", str(rows[0][0]))))
        library = json.loads(process.run([bench.tools / "library", store, asked]))
        figures = [f"get {get * 1e3:.1f} ms"]
        figures += [f"{kind} {library[f'{kind}_ns']:.0f} ns" for kind in ("single", "batched")]
        with serving.numdip(bench) as listeners:
            for protocol in ("mget", "http", "sip", "enum", "pdb"):
                listener = listeners.get(protocol, listeners["redis"])
                rate = serving.press(bench, listener, protocol, "--seconds=1", rows=asked)
                figures.append(f"{protocol} {1e6 / rate.keys:.2f} µs")
        bench.report(name, ", ".join(figures))
        shutil.rmtree(store)
