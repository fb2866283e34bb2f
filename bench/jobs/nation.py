"""Load 65 M numbers for each unit of scale, once, in bounded memory.

The rows are streamed from the generator, which shares the cores. So that the times for each row
compare, ported is streamed in the same way.
"""

import json
import time
from functools import partial

from harness import files
from harness.bench import Bench, Side
from harness.results import Result, duration
from jobs import get

MEMORY = 2 * 2**30


def load(bench: Bench, workload: str, store: str) -> int:
    """Streams a workload into a table, and returns the number of keys."""
    options = ["--key", "number", "--region", "US", "--memory", "2G", "--json"]
    summary = bench.numdip(
        "load", workload, "-", *options, store=store, feed=bench.generate(workload)
    )
    counts: dict[str, int] = json.loads(summary)
    if counts["keys"] != counts["read"]:
        raise SystemExit(
            f"{workload}: every row is a distinct number, but the summary is {summary}"
        )
    return counts["keys"]


def run(bench: Bench) -> None:
    if not bench.wants("load nation", "get, nation"):
        return
    small = partial(load, bench, "ported", "small")
    small_rows = small()
    small_seconds = bench.time(
        Side("numdip", small, before=partial(files.remove, bench.scratch / "small"))
    )

    start = time.perf_counter()
    rows, memory = bench.watch(partial(load, bench, "nation", "store"))
    seconds = time.perf_counter() - start

    each, small_each = seconds / rows * 1e9, small_seconds / small_rows * 1e9
    ours = f"{rows:,} rows in {duration(seconds)}, {each:.0f} ns each"
    ratio = each / small_each
    peer = f"ported, {small_each:.0f} ns each"
    bench.record(Result("load nation", ours, peer, f"{ratio:.2f}x", "at most 2x", ratio <= 2))
    bench.at_most("load nation: private memory", memory / 2**20, MEMORY / 2**20, " MiB")
    bench.at_most(
        "size of nation", files.size(bench.scratch / "store") / rows, 3, " bytes a number"
    )
    get.race(bench, "get, nation", "nation")
