"""A client of the Redis protocol that adds little time of its own."""

import socket
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.process import Argument

Reply = str | list["Reply"]
LAST_REPLY = b"that-was-all\r\n"
DEGRADED = b"degraded\r\n$4\r\ntrue\r\n"
OVERLAP_BYTES = max(len(LAST_REPLY), len(DEGRADED))


def encode(*words: str) -> str:
    """A command, as it is sent."""
    return f"*{len(words)}\r\n" + "".join(f"${len(it.encode())}\r\n{it}\r\n" for it in words)


class Client:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def send(self, *words: str) -> None:
        self.socket.sendall(encode(*words).encode())

    def read(self) -> Reply:
        """The next reply. A null reads as an empty one."""
        line = self.replies.readline().decode().removesuffix("\r\n")
        kind, rest = line[:1], line[1:]
        if kind in ("", "-"):
            raise SystemExit(line or "the server closed the connection")
        if kind == "*":
            return [self.read() for _ in range(int(rest))]
        if kind == "$":
            return "" if rest == "-1" else self.replies.read(int(rest) + 2)[:-2].decode()
        return rest

    def __call__(self, *words: str) -> Reply:
        self.send(*words)
        return self.read()


def pipe(port: int, commands: Sequence[Argument] | str) -> None:
    """Sends some commands, or all that a program prints, pipelined. None may fail or be degraded.

    `valkey-cli --pipe` will not do: once long replies pile up, it stops reading for many seconds.
    """

    def send() -> None:
        try:
            if isinstance(commands, str):
                connection.sendall(commands.encode())
            else:
                subprocess.run(commands, stdout=connection.fileno(), check=True)
        finally:
            connection.sendall(b"ECHO " + LAST_REPLY)

    with ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", port)) as connection:
        sent, replies = pool.submit(send), b"\n"
        try:
            while not replies.endswith(LAST_REPLY):
                more = connection.recv(1 << 20)
                replies = replies[-OVERLAP_BYTES:] + more
                if not more or b"\n-" in replies:
                    raise RuntimeError(f"a command failed: {replies.partition(b'-')[2][:200]!r}")
                if DEGRADED in replies:
                    raise RuntimeError("a decision was degraded: the other sites were not asked")
        finally:
            connection.shutdown(socket.SHUT_RDWR)
        sent.result()
