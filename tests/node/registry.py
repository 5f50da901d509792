"""An image registry on loopback. Every image is busybox, and each name and tag has its own digest.

| Image                      | A pull                                              |
|----------------------------|-----------------------------------------------------|
| `NAME:TAG`                 | succeeds                                            |
| `NAME:missing`             | 404                                                 |
| `private/NAME:TAG`         | 401                                                 |
| `slow/SECONDS/NAME:TAG`    | succeeds after that long                            |
| `flaky/SECONDS/NAME:TAG`   | gets 503 once; the next succeeds after that long    |
"""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
import threading
import time
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.node.programs import BUSYBOX

# The sandbox has its own loopback, so no port is taken. containerd speaks plain HTTP to "localhost".
_PORT = 5000
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
# Process 1 ignores a signal that it has no handler for.
IDLE = "trap 'exit 0' TERM; sleep 86400 & wait"


def image(name="app:v1") -> str:
    return f"localhost:{_PORT}/{name}"


@contextmanager
def serving():
    with Registry() as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            registry.shutdown()


class Registry(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", _PORT), PullHandler)
        self._blobs: dict[str, bytes] = {}
        self._refused: set[str] = set()
        self._layer = self._store("layer.v1.tar", _root_filesystem())

    def find(self, name, reference) -> bytes | HTTPStatus:
        if name.startswith("private/"):
            return HTTPStatus.UNAUTHORIZED
        if reference.startswith("sha256:") or reference == "missing":
            return self._blobs.get(reference, HTTPStatus.NOT_FOUND)
        if name.startswith("flaky/") and name not in self._refused:
            self._refused.add(name)
            return HTTPStatus.SERVICE_UNAVAILABLE
        if name.startswith(("flaky/", "slow/")):
            time.sleep(int(name.split("/")[1]))
        return self._blobs[self._build(f"{name}:{reference}")["digest"]]

    def _build(self, name) -> dict:
        config = {
            "os": "linux",
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "rootfs": {"type": "layers", "diff_ids": [self._layer["digest"]]},
            "config": {"Cmd": ["sh", "-c", IDLE], "Env": ["PATH=/bin", f"IMAGE={name}"]},
        }
        manifest = {
            "schemaVersion": 2,
            "config": self._store("config.v1+json", json.dumps(config).encode()),
            "layers": [self._layer],
        }
        return self._store("manifest.v1+json", json.dumps(manifest).encode())

    def _store(self, media_type, content) -> dict:
        digest = _digest(content)
        self._blobs[digest] = content
        return {
            "mediaType": f"application/vnd.oci.image.{media_type}",
            "digest": digest,
            "size": len(content),
        }


class PullHandler(BaseHTTPRequestHandler):
    """/v2/NAME/manifests/REFERENCE and /v2/NAME/blobs/DIGEST of the OCI distribution API."""

    def do_HEAD(self) -> bytes:
        name, _, reference = self.path.removeprefix("/v2/").rsplit("/", 2)
        found = self.server.find(name, reference)
        status, content = (HTTPStatus.OK, found) if isinstance(found, bytes) else (found, b"")
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        # Clients read these two of a manifest only.
        self.send_header("Content-Type", _MANIFEST)
        self.send_header("Docker-Content-Digest", _digest(content))
        self.end_headers()
        return content

    def do_GET(self) -> None:
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_) -> None:
        pass


def _root_filesystem() -> bytes:
    applets = subprocess.run([BUSYBOX, "--list"], capture_output=True, text=True, check=True).stdout.split()
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as files:
        files.add(BUSYBOX, "busybox")
        for applet in applets:
            entry = tarfile.TarInfo(f"bin/{applet}")
            entry.type, entry.linkname = tarfile.SYMTYPE, "/busybox"
            files.addfile(entry)
    return archive.getvalue()


def _digest(content) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
