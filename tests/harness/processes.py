"""Child processes that cannot outlive their parent, and ports for them."""

import socket
import subprocess
import sys
import tempfile
from pathlib import Path

# The pipe closes however the parent ends, SIGKILL included. Unlike PDEATHSIG this works on
# every Unix, does not fire when the spawning thread ends, and can also remove files.
_WATCHDOG = """
import os, shutil, signal, sys, time
sys.stdin.read()
group = os.getpid()
if os.fork():
    os.wait()
else:
    os.setsid()
    os.killpg(group, signal.SIGKILL)
    for _ in range(50):
        shutil.rmtree(sys.argv[1], ignore_errors=True)
        if not os.path.exists(sys.argv[1]):
            break
        time.sleep(0.1)
"""


class ProcessGroup:
    """Processes and a scratch folder, which go when the group is closed or its owner dies."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="rollout-watch-"))
        self._children: list[subprocess.Popen] = []
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(self.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
        )

    def __enter__(self) -> "ProcessGroup":
        return self

    def __exit__(self, *_) -> None:
        self.close()

    def spawn(self, command, **options) -> subprocess.Popen:
        options.setdefault("stdin", subprocess.DEVNULL)
        child = subprocess.Popen([str(word) for word in command], process_group=self._watchdog.pid, **options)
        self._children.append(child)
        return child

    def close(self) -> None:
        for child in reversed(self._children):
            child.kill()
            child.wait()
        if self._watchdog.returncode is None:
            self._watchdog.communicate()


class Port:
    """A free loopback port. On Linux it stays reserved while its server is down."""

    def __init__(self) -> None:
        # Bound but not listening: connections are refused, and the kernel gives it to nobody else.
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", 0))
        self.number: int = self._socket.getsockname()[1]
        if sys.platform != "linux":
            self._socket.close()

    def __enter__(self) -> int:
        return self.number

    def __exit__(self, *_) -> None:
        self._socket.close()
