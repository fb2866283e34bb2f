"""A MinIO server on loopback, with one bucket."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from programs import free_port, is_listening, run, running, wait_until

KEY, SECRET = "interop-key", "interop-secret"


@dataclass(frozen=True)
class Minio:
    folder: Path
    port: int = field(default_factory=lambda: free_port(socket.SOCK_STREAM))

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    @contextmanager
    def running(self) -> Iterator[subprocess.Popen[bytes]]:
        (self.folder / "minio/bucket").mkdir(parents=True, exist_ok=True)
        settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off"}
        environment = os.environ | {f"MINIO_{name}": value for name, value in settings.items()}
        options = ["--address", f"127.0.0.1:{self.port}", "--certs-dir", self.folder / "certs"]
        command = ["minio", "server", self.folder / "minio", *options]
        with running(*command, log=self.folder / "minio.log", env=environment) as server:
            wait_until(lambda: is_listening(self.port))
            wait_until(lambda: "<ListBucketResult" in self.request(""))
            yield server

    def request(self, key: str, *options: object) -> str:
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}"]
        signed += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        url = f"http://127.0.0.1:{self.port}/bucket/{key}"
        return run("curl", "--silent", *signed, *options, url).stdout

    def put(self, key: str, text: str) -> None:
        (self.folder / "upload").write_text(text)
        self.request(key, "--fail", "--upload-file", self.folder / "upload")
