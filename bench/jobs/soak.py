"""Answer look-ups for ten minutes for each unit of scale, with a reload every second."""

import time
from concurrent.futures import ThreadPoolExecutor

from harness.bench import Bench
from harness.results import megabytes
from harness.serving import numdip, press

SECONDS = 600
ROWS = 1000


def run(bench: Bench) -> None:
    bench.load_ported()
    seconds, delta = SECONDS * bench.scale, bench.scratch / "delta.csv"
    with numdip(bench) as ours, ThreadPoolExecutor() as pool:
        listener, sizes = ours["redis"], list[int]()
        quiet = press(bench, listener, "get", "--connections=8", f"--seconds={seconds / 20}")
        # A wrong or failed reply ends the client, and so this job.
        busy = pool.submit(press, bench, listener, "get", "--connections=8", f"--seconds={seconds}")
        while not busy.done():
            start = time.monotonic()
            # No query is in this area code.
            rows = (f"{9_990_000_000 + row * 7},{len(sizes)}\n" for row in range(ROWS))
            delta.write_text("number,lrn\n" + "".join(rows))
            bench.numdip("load", "ported", delta, "--merge")
            sizes.append(listener[0].memory("Pss_Anon"))
            time.sleep(max(0, start + 1 - time.monotonic()))
    title, p99_us = f"{len(sizes)} reloads under load", busy.result().p99_us
    figures = f"{p99_us:.0f} µs, and {quiet.p99_us:.0f} µs when quiet"
    bench.at_most(f"{title}: 99th percentile", p99_us / quiet.p99_us, 2, "x", figures)
    halves = [megabytes(max(half)) for half in (sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :])]
    bench.report(f"{title}: private memory in each half", ", ".join(halves))
