"""Runs servers on free loopback ports, and reads their CPU time and memory."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from harness.process import Argument

START_SECONDS = 600


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Server:
    """A process, with all that it has started."""

    pid: int

    def each(self, name: str) -> Iterator[str]:
        """A file in /proc, for each of the processes."""
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getsid(int(folder.name)) == self.pid:
                    yield (folder / name).read_text()

    def cpu_seconds(self) -> float:
        fields = (stat.rsplit(")", 1)[1].split() for stat in self.each("stat"))
        return sum(int(it[11]) + int(it[12]) for it in fields) / os.sysconf("SC_CLK_TCK")

    def memory(self, kind: str = "Pss") -> int:
        """Resident bytes. `Pss_Anon` leaves out mapped files."""
        found = re.findall(rf"^{kind}:\s*(\d+)", "".join(self.each("smaps_rollup")), re.MULTILINE)
        return 1024 * sum(map(int, found))


@contextmanager
def running(command: Sequence[Argument], ready: str, **options: Any) -> Iterator[Server]:
    """Keeps a server running, once it has printed `ready`."""
    with tempfile.NamedTemporaryFile("r") as log, open(log.name, "a") as out:
        child = subprocess.Popen(command, stdout=out, stderr=out, start_new_session=True, **options)
        try:
            deadline = time.monotonic() + START_SECONDS
            while ready not in (printed := Path(log.name).read_text()):
                if child.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{command[0]} did not start: {printed}")
                time.sleep(0.05)
            yield Server(child.pid)
        except Exception as error:
            error.add_note(f"{command[0]} printed: {Path(log.name).read_text()[-2000:]}")
            raise
        finally:
            child.terminate()
            child.wait()


@contextmanager
def valkey() -> Iterator[tuple[Server, int]]:
    """An empty Valkey that saves nothing, and its port."""
    port = free_port()
    command = ["valkey-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with running(command, "Ready to accept") as server:
        yield server, port


@contextmanager
def postgres() -> Iterator[str]:
    """An empty PostgreSQL with room for the data in memory, and its URL."""
    programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
    with tempfile.TemporaryDirectory() as folder:
        owner: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            owner["user"] = "nobody"
        create: list[Argument] = [programs / "initdb", "-U", "bench", "-E", "UTF8", "data"]
        subprocess.run([*create, "--no-locale"], check=True, stdout=subprocess.DEVNULL, **owner)
        settings = ["shared_buffers=4GB", "temp_buffers=1GB", "work_mem=1GB", "max_wal_size=16GB"]
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        command: list[Argument] = [programs / "postgres", *options, *(f"--{it}" for it in settings)]
        with running(command, "ready to accept", **owner):
            yield f"postgres://bench@127.0.0.1:{port}/postgres"


@contextmanager
def minio(folder: Path) -> Iterator[str]:
    """An empty MinIO, which programs started meanwhile are told of, and the URL of a store in it."""
    (folder / "bucket").mkdir(parents=True)
    address = f"127.0.0.1:{free_port()}"
    names = {"AWS_ENDPOINT_URL": f"http://{address}", "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    for name in (
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "MINIO_ROOT_USER",
        "MINIO_ROOT_PASSWORD",
    ):
        names[name] = "benchmark"
    command = ["minio", "server", str(folder), "--address", address, f"--certs-dir={folder}/.certs"]
    with patch.dict(os.environ, names), running(command, "API:"):
        yield "s3://bucket/store"
