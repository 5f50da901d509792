import asyncio
import os
import subprocess

import pytest

from rollout_watch.base import log
from rollout_watch.kube import settings
from tests.harness import kubeconfig
from tests.harness.binaries import binary
from tests.harness.certificates import Authority
from tests.kube.support import Server


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
async def server(authority):
    async with Server(authority) as running:
        yield running


@pytest.fixture
async def plain_server():
    async with Server() as running:
        yield running


@pytest.fixture
def config(tmp_path, server, authority):
    """Writes a kubeconfig for `server`. `cluster` adds to that entry."""

    def write(user=None, cluster=None, namespace=None):
        entry = {"server": server.url, "certificate-authority": authority.cert_file, **(cluster or {})}
        return kubeconfig.write(tmp_path, entry, user or {"token": "first"}, namespace)

    return write


@pytest.fixture
def kubectl(_binaries):
    """Runs kubectl in the test's own environment, while the scripted servers keep answering."""

    async def run(*args):
        command = [binary("kubectl"), *map(str, args)]
        options = {"input": "", "capture_output": True, "text": True, "timeout": 60, "env": dict(os.environ)}
        return await asyncio.to_thread(subprocess.run, command, **options)

    return run


@pytest.fixture(autouse=True)
def service_account(tmp_path, monkeypatch):
    """Where a pod's files are looked for. Tests that run in a pod must not find the real ones."""
    folder = tmp_path / "serviceaccount"
    folder.mkdir()
    monkeypatch.setattr(settings, "SERVICE_ACCOUNT", folder)
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    return folder


@pytest.fixture
def warnings(monkeypatch):
    logged = []
    monkeypatch.setattr(log, "warning", lambda message, **_: logged.append(message))
    return logged
