"""Runs numdip and the programs that it is tested with."""

import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 30
ROOT = Path(__file__).resolve().parents[1]


def run(*command: object, code: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command that must end with `code`."""
    words, options = [str(word) for word in command], {"timeout": PATIENCE_SECONDS, **options}
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == code, f"{words}: {done.stdout}{done.stderr}"
    return done


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextmanager
def running(*command: object, log: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Keeps a server running. What it printed is shown if the test fails."""
    with log.open("wb") as out:
        words = [str(word) for word in command]
        child = subprocess.Popen(words, stdout=out, stderr=out, start_new_session=True, **options)
    try:
        yield child
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGTERM)
        child.wait(PATIENCE_SECONDS)
        print(f"--- {log.name}\n{log.read_text(errors='replace')}")


def free_port(kind: socket.SocketKind = socket.SOCK_DGRAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(tcp_port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", tcp_port)) == 0


def is_bound(udp_port: int) -> bool:
    return f"0100007F:{udp_port:04X} " in Path("/proc/net/udp").read_text()


def sipp(scenario: str, port: int, messages: Path, *options: object) -> list[object]:
    """The command for one of the scenarios in sipp/, or else for one of SIPp's own."""
    path = ROOT / f"interop/sipp/{scenario}.xml"
    local = ["-i", "127.0.0.1", "-p", port, "-ci", "127.0.0.1", "-mp", free_port() & ~3]
    traced = ["-nostdin", "-trace_msg", "-message_file", messages]
    return [
        "sipp",
        *(["-sf", path] if path.exists() else ["-sn", scenario]),
        *local,
        *traced,
        *options,
    ]


@contextmanager
def kamailio(folder: Path, example: str, port: int, **texts: str) -> Iterator[None]:
    """Keeps Kamailio running on one of the configurations in examples/, with some of its names redefined."""
    defines = [
        f"LISTEN=udp:127.0.0.1:{port}",
        *(f'{name}="{text}"' for name, text in texts.items()),
    ]
    options = ["-DD", "-E", "-f", ROOT / f"examples/kamailio/{example}.cfg", "-Y", folder]
    with running("kamailio", *options, *(f"-A{it}" for it in defines), log=folder / "kamailio.log"):
        wait_until(lambda: is_bound(port))
        yield


@dataclass(frozen=True)
class Numdip:
    """The binary, in a folder of its own."""

    folder: Path

    def command(self, *args: object) -> list[str]:
        return [os.environ["NUMDIP"], "--store", str(self.folder / "store"), *map(str, args)]

    def __call__(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return run(*self.command(*args), **options)

    def load(self, table: str, rows: str, *options: str) -> None:
        self("load", table, "-", *options, input=rows)

    @contextmanager
    def serving(self, settings: str = "", *options: object) -> Iterator[dict[str, int]]:
        """Serves every protocol, and gives each one's port."""
        with self.server(settings, *options) as (_, ports):
            yield ports

    @contextmanager
    def server(
        self, settings: str, *options: object
    ) -> Iterator[tuple[subprocess.Popen[bytes], dict[str, int]]]:
        """The same, with the process."""
        config, log = self.folder / "numdip.toml", self.folder / "numdip.log"
        config.write_text(settings)
        flags = [f"--{name}=127.0.0.1:0" for name in ("http", "redis", "sip", "enum", "pdb")]
        with running(
            *self.command("serve", "--config", config, *flags, *options), log=log
        ) as server:
            wait_until(lambda: re.search(r"ready$", log.read_text(), re.MULTILINE) or server.poll())
            found = re.findall(r"listening for (\w+) on 127.0.0.1:(\d+)", log.read_text())
            yield server, {name: int(port) for name, port in found}
