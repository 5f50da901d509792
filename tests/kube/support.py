"""A scripted server, a tunnelling proxy and a credential plugin, all on loopback."""

import asyncio
import base64
import json
import ssl
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rollout_watch.kube.connection import connect

V1 = "client.authentication.k8s.io/v1"


def inline(path):
    return base64.b64encode(Path(path).read_bytes()).decode()


def reply(status=200, body=b"{}", **headers):
    lines = [f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}"]
    lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body


def chunked(*chunks, headers=""):
    """The start of a 200 whose end is yet to come."""
    head = f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n{headers}\r\n".encode()
    return head + b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)


async def get(kubeconfig, path="/version", **options):
    async with connect(kubeconfig=kubeconfig, **options) as connection:
        return await connection.get(path)


@dataclass
class Request:
    line: str
    headers: list[tuple[str, str]]
    certificate_name: str | None
    writer: asyncio.StreamWriter

    @property
    def target(self):
        return self.line.split()[1]

    def header(self, name):
        return dict(self.headers).get(name)

    @property
    def identity(self):
        telling = [item for item in self.headers if item[0].startswith(("authorization", "impersonate-"))]
        return self.certificate_name, sorted(telling)


class Server:
    """Records each request and writes back whatever bytes `answer` gives. CONNECT goes to `tunnel_port`."""

    def __init__(self, authority=None):
        self.requests = []
        self.answer = lambda request: reply()
        self.tunnel_port = None
        self.open = set()
        self._tasks = set()
        self._tls = None
        if authority:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.cert_file)
            self._tls.load_cert_chain(*authority.server("api.test"))
            self._tls.verify_mode = ssl.CERT_OPTIONAL

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls, backlog=500)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self.open:
            writer.transport.abort()
        await asyncio.gather(*self._tasks)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        self.open.add(writer)
        subject = (writer.get_extra_info("peercert") or {}).get("subject")
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                line, *fields = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = [(name.lower(), value) for name, _, value in (f.partition(": ") for f in fields)]
                request = Request(line, headers, subject[-1][0][1] if subject else None, writer)
                self.requests.append(request)
                if line.startswith("CONNECT") and self.tunnel_port:
                    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.tunnel_port)
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    await asyncio.gather(_pump(reader, far_writer), _pump(far_reader, writer))
                    break
                writer.write(self.answer(request))
        self.open.discard(writer)
        writer.transport.abort()


async def _pump(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
    writer.close()


class FakePlugin:
    """Prints the status last given to `gives`, after running `prelude`, and records each run."""

    def __init__(self, folder, prelude=""):
        self.path = folder / "plugin"
        self._output, self._runs = folder / "plugin-output", folder / "plugin-runs"
        self._runs.touch()
        self.path.write_text(
            f"#!{sys.executable} -IS\n"
            "import json, os, sys, time\n"
            "run = dict(pid=os.getpid(), args=sys.argv[1:], env=os.environ.get('PROFILE'),\n"
            "    info=json.loads(os.environ['KUBERNETES_EXEC_INFO']))\n"
            f"print(json.dumps(run), file=open({str(self._runs)!r}, 'a'), flush=True)\n"
            f"{prelude}\n"
            f"print(open({str(self._output)!r}).read())\n"
        )
        self.path.chmod(0o700)
        self.gives(token="first")

    def gives(self, **status):
        self.prints(json.dumps({"apiVersion": V1, "kind": "ExecCredential", "status": status}))

    def prints(self, text):
        self._output.write_text(text)

    @property
    def runs(self):
        return [json.loads(line) for line in self._runs.read_text().splitlines()]

    def user(self, **fields):
        spec = {"apiVersion": V1, "command": str(self.path), "interactiveMode": "IfAvailable"}
        return {"exec": spec | fields}
