"""Serves a job's store, and presses a server with look-ups."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import process
from harness.bench import Bench
from harness.servers import Server, free_port, running

PROTOCOLS = ["http", "redis", "sip", "enum", "pdb"]
Listener = tuple[Server, int]


@dataclass(frozen=True)
class Rate:
    keys: float
    p99_us: float

    def __str__(self) -> str:
        return f"{self.keys:,.0f}/s"


@contextmanager
def numdip(bench: Bench, settings: str = "") -> Iterator[dict[str, Listener]]:
    """Serves the job's store in every protocol."""
    ports, config = {name: free_port() for name in PROTOCOLS}, bench.scratch / "numdip.toml"
    config.write_text(settings)
    flags = [f"--{name}=127.0.0.1:{port}" for name, port in ports.items()]
    with running(bench.command("serve", "--config", config, *flags), "ready\n") as server:
        yield {name: (server, port) for name, port in ports.items()}


def press(
    bench: Bench, listener: Listener, protocol: str, *options: str, rows: Path | None = None
) -> Rate:
    server, port = listener
    before, rows = server.cpu_seconds(), rows or bench.workload("ported")
    done = json.loads(process.run([bench.tools / "press", protocol, str(port), rows, *options]))
    return Rate(done["keys"] / (server.cpu_seconds() - before), done["p99_us"])


def pairs(bench: Bench) -> Iterator[list[str]]:
    """Each number of the workload `ported`, with its LRN."""
    return (row.split(",") for row in bench.workload("ported").read_text().splitlines()[1:])
