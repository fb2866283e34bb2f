"""A client of the Redis protocol that adds little time of its own."""

import socket
import subprocess
from collections.abc import Sequence

from harness.process import Argument

Reply = str | list["Reply"]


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
    """Sends some commands, or all that a program prints, pipelined. None may fail."""
    client = ["valkey-cli", "-h", "127.0.0.1", "-p", str(port), "--pipe"]
    if isinstance(commands, str):
        subprocess.run(client, input=commands, text=True, check=True, stdout=subprocess.DEVNULL)
        return
    with subprocess.Popen(commands, stdout=subprocess.PIPE) as source:
        subprocess.run(client, stdin=source.stdout, check=True, stdout=subprocess.DEVNULL)
