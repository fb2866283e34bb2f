"""Runs programs, and watches their memory."""

import re
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

Argument = str | Path
SAMPLE_SECONDS = 0.005


@dataclass
class Peak:
    """The most private memory seen, in bytes. Mapped files are the page cache's, and left out."""

    size: int = 0


def run(
    command: Sequence[Argument], stdin: IO[bytes] | None = None, peak: Peak | None = None
) -> str:
    """Runs a command that must succeed, and returns its standard output."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=stdin, stdout=pipe, stderr=pipe, text=True) as child:
        if peak is None:
            output, errors = child.communicate()
        else:
            with watching(child.pid, peak):
                output, errors = child.communicate()
    if child.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} gave {child.returncode}: {errors}")
    return output


@contextmanager
def watching(pid: int, peak: Peak) -> Iterator[None]:
    """Samples a process's private memory, since the kernel's own peak includes mapped files."""
    done = threading.Event()

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            try:
                status = Path(f"/proc/{pid}/status").read_text()
            except OSError:
                return
            for kilobytes in re.findall(r"RssAnon:\s*(\d+)", status):
                peak.size = max(peak.size, int(kilobytes) * 1024)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
