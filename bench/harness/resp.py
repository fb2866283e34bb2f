"""A client of the Redis protocol that adds little time of its own."""

import socket
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.process import Argument

Reply = str | list["Reply"]
LAST_REPLY = b"that-was-all\r\n"


class Client:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def send(self, *words: str) -> None:
        bulks = "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
        self.socket.sendall(f"*{len(words)}\r\n{bulks}".encode())

    def read(self) -> Reply:
        line = self.replies.readline().decode().strip()
        if line.startswith("-"):
            raise SystemExit(line)
        if line.startswith("*"):
            return [self.read() for _ in range(int(line[1:]))]
        return self.replies.readline().decode().strip() if line.startswith("$") else line[1:]

    def __call__(self, *words: str) -> Reply:
        self.send(*words)
        return self.read()


def pipe(port: int, commands: Sequence[Argument] | str) -> None:
    """Sends some commands, or all that a program prints, pipelined. None may fail.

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
                replies = replies[-len(LAST_REPLY) :] + more
                if not more or b"\n-" in replies:
                    raise RuntimeError(f"a command failed: {replies.partition(b'-')[2][:200]!r}")
        finally:
            connection.shutdown(socket.SHUT_RDWR)
        sent.result()
