"""The object that a job works with."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from harness import files, process
from harness.process import Argument, Peak
from harness.results import Result, duration, megabytes

T = TypeVar("T")

EXTENSIONS = {
    "ported": ".csv",
    "ported-world": ".csv",
    "subscribers": ".csv",
    "scrape": ".jsonl",
    "calls": ".csv",
}


@dataclass(frozen=True)
class Side:
    """One contender in a race."""

    name: str
    run: Callable[[], object]
    """The work that is timed."""
    answer: Callable[[], object] | None = None
    """What it found, if that is not what `run` returns. Both sides' must be equal."""
    before: Callable[[], object] = lambda: None
    """Untimed preparation for each run."""
    answers: bool = True
    """False for a peer that does only part of the job, and so has no answer to compare."""


@dataclass
class Bench:
    """One job's programs, folders and settings, and the results that it has recorded."""

    binary: Path
    tools: Path
    data: Path
    scratch: Path
    scale: float
    runs: int
    only: str
    peers: str
    results: list[Result] = field(default_factory=list)
    peak: Peak | None = None

    def wants(self, *titles: str) -> bool:
        """Whether `--only` lets any of these cases run."""
        return any(re.search(self.only, title) for title in titles)

    def generate(self, workload: str, *options: Argument) -> list[Argument]:
        """The command that makes a workload."""
        return [self.tools / "generate", workload, "--scale", str(self.scale), *options]

    def workload(self, workload: str, *options: str, name: str | None = None) -> Path:
        """The file or folder of a workload, which is made on first use and then kept."""
        name = (name or workload) + EXTENSIONS.get(workload, "")
        return self.kept(name, lambda path: process.run(self.generate(workload, path, *options)))

    def kept(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file or folder that `make` writes on first use."""
        path = self.data / name
        if not path.exists():
            partial = path.with_name(f"partial-{path.name}")
            files.remove(partial)
            make(partial)
            partial.rename(path)
        return path

    def command(self, *args: Argument, store: str = "store") -> list[Argument]:
        """A numdip command on one of this job's stores."""
        return [self.binary, *args, "--store", self.scratch / store]

    def numdip(
        self, *args: Argument, store: str = "store", feed: Sequence[Argument] | None = None
    ) -> str:
        """Runs numdip, perhaps on what the command `feed` prints, and returns its output."""
        command = self.command(*args, store=store)
        if feed is None:
            return process.run(command, peak=self.peak)
        with subprocess.Popen(feed, stdout=subprocess.PIPE) as source:
            return process.run(command, source.stdout, self.peak)

    def load_ported(self, *options: str, store: str = "store") -> str:
        """Loads the workload `ported` as the table of that name, and returns the output."""
        keyed = ["--key=number", "--region=US", *options]
        return self.numdip("load", "ported", self.workload("ported"), *keyed, store=store)

    def watch(self, work: Callable[[], T]) -> tuple[T, int]:
        """What `work` returns, and the peak private memory of the numdip runs in it."""
        self.peak = peak = Peak()
        try:
            return work(), peak.size
        finally:
            self.peak = None

    def time(self, side: Side, runs: int | None = None) -> float:
        """The median seconds that a side takes."""
        times = []
        for _ in range(runs or self.runs):
            side.before()
            # Otherwise this run would pay to write what an earlier one left in the page cache.
            os.sync()
            start = time.perf_counter()
            side.run()
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def race(
        self, title: str, ours: Side, peers: list[Side], target: float, runs: int | None = None
    ) -> int:
        """Checks that all sides agree, times them, and records the ratio to the fastest peer.

        Returns numdip's peak private memory, in bytes.
        """
        expected, memory = self.first_run(ours)
        seconds = self.time(ours, runs)
        times = {}
        for peer in (peer for peer in peers if re.search(self.peers, peer.name)):
            answer, _ = self.first_run(peer)
            if peer.answers and answer != expected:
                raise SystemExit(f"{title}: numdip found {expected}, but {peer.name} {answer}")
            times[peer.name] = self.time(peer, runs)
        ours_shown = duration(seconds) + (f", {megabytes(memory)}" if memory else "")
        if times:
            ratio = min(times.values()) / seconds
            shown = ", ".join(f"{name} {duration(taken)}" for name, taken in times.items())
            self.record(
                Result(title, ours_shown, shown, f"{ratio:.2f}x", f"{target:g}x", ratio >= target)
            )
        else:
            self.report(title, ours_shown)
        return memory

    def first_run(self, side: Side) -> tuple[object, int]:
        side.before()
        returned, memory = self.watch(side.run)
        return side.answer() if side.answer else returned, memory

    def at_most(self, title: str, value: float, limit: float, unit: str, peers: str = "") -> None:
        """Records a figure that must not exceed a limit."""
        figure, target = (f"{number:,.2f}".removesuffix(".00") + unit for number in (value, limit))
        self.record(Result(title, "", peers, figure, f"at most {target}", value <= limit))

    def report(self, title: str, ours: str, peers: str = "") -> None:
        """Records a figure that has no target."""
        self.record(Result(title, ours, peers, "", "", True))

    def record(self, result: Result) -> None:
        print("  ".join(filter(None, result.cells())), file=sys.stderr, flush=True)
        self.results.append(result)
