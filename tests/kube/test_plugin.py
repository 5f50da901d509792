import asyncio
import os
import pty
import signal

import anyio
import pytest

from rollout_watch.kube import plugin as plugin_module
from rollout_watch.kube.connection import connect
from rollout_watch.kube.failures import ApiError, CredentialError
from tests.harness import async_until
from tests.kube.support import V1, FakePlugin, get, reply


async def test_concurrent_requests_share_each_run(config, server, tmp_path):
    plugin = FakePlugin(tmp_path)
    async with connect(kubeconfig=config(plugin.user())) as connection:
        assert not plugin.runs
        await asyncio.gather(*(connection.get("/") for _ in range(10)))
        assert len(plugin.runs) == 1

        plugin.gives(token="second")
        server.answer = lambda request: reply(200 if "second" in request.header("authorization") else 401)
        await asyncio.gather(*(connection.get("/") for _ in range(10)))
        assert len(plugin.runs) == 2


@pytest.mark.parametrize(
    ("expiry", "runs"),
    [("2001-01-01T00:00:00Z", 2), ("2999-01-01T00:00:00.123456789+02:00", 1), (None, 1)],
)
async def test_it_runs_again_on_expiry(config, tmp_path, expiry, runs):
    plugin = FakePlugin(tmp_path)
    plugin.gives(token="t", expirationTimestamp=expiry)
    async with connect(kubeconfig=config(plugin.user())) as connection:
        await connection.authenticate()
        await connection.get("/")
    assert len(plugin.runs) == runs


async def test_a_new_certificate_gets_a_new_connection(config, server, authority, tmp_path):
    plugin = FakePlugin(tmp_path)
    async with connect(kubeconfig=config(plugin.user())) as connection:
        for name in ("old", "new"):
            cert, key = (path.read_text() for path in authority.client(name))
            plugin.gives(clientCertificateData=cert, clientKeyData=key)
            server.answer = lambda request, name=name: reply(200 if request.certificate_name == name else 401)
            await connection.get("/")
    assert [request.certificate_name for request in server.requests] == ["old", "old", "new"]


async def test_tokens_that_are_always_refused_do_not_spin_it(config, server, tmp_path):
    plugin = FakePlugin(tmp_path)
    server.answer = lambda request: reply(401)
    async with connect(kubeconfig=config(plugin.user())) as connection:
        for _ in range(5):
            with pytest.raises(ApiError, match="Unauthorized"):
                await connection.get("/")
    assert (len(plugin.runs), len(server.requests)) == (2, 6)


async def test_a_failing_plugin_is_heard_and_rested(config, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(plugin_module, "FIRST_PAUSE_SECONDS", 3600)
    plugin = FakePlugin(tmp_path, "print('please log in', file=sys.stderr); sys.exit(3)")
    async with connect(kubeconfig=config(plugin.user())) as connection:
        for _ in range(5):
            with pytest.raises(CredentialError, match="plugin: it exited with code 3"):
                await connection.get("/")
    assert len(plugin.runs) == 1
    assert capfd.readouterr() == ("", "please log in\n")


async def test_a_failing_plugin_can_recover(config, tmp_path, monkeypatch):
    monkeypatch.setattr(plugin_module, "FIRST_PAUSE_SECONDS", 0)
    plugin = FakePlugin(tmp_path)
    plugin.prints("")
    async with connect(kubeconfig=config(plugin.user())) as connection:
        with pytest.raises(CredentialError):
            await connection.get("/")
        plugin.gives(token="t")
        assert await connection.get("/") == b"{}"


@pytest.mark.parametrize(
    ("output", "complaint"),
    [
        ("hunter2", "not JSON"),
        pytest.param("hunter2" * 200_000, "more than 1 MiB", id="flood"),
        ('{"token": "hunter2"}', "not an ExecCredential"),
        ('{"apiVersion": "v0", "status": {"token": "hunter2"}}', "answered as 'v0'"),
        ('{"apiVersion": "V1", "status": {}}', "neither a token nor"),
        ('{"apiVersion": "V1", "status": {"token": "hunter2\\nx"}}', "line break"),
        ('{"apiVersion": "V1", "status": {"clientKeyData": "hunter2"}}', "needed together"),
        ('{"apiVersion": "V1", "status": {"expirationTimestamp": "hunter2"}}', "expirationTimestamp"),
    ],
)
async def test_bad_output_is_explained_but_not_quoted(config, server, tmp_path, output, complaint):
    plugin = FakePlugin(tmp_path)
    plugin.prints(output.replace("V1", V1))
    with pytest.raises(CredentialError, match=complaint) as caught:
        await get(config(plugin.user()))
    assert "hunter2" not in str(caught.value)
    assert not server.requests


async def test_a_missing_plugin_gives_its_hint(config, tmp_path):
    user = FakePlugin(tmp_path).user(command="./absent", installHint="Install it\nfirst.")
    with pytest.raises(CredentialError, match=r"\./absent: not found\. Install it first\."):
        await get(config(user))


@pytest.mark.parametrize("how", ["task", "scope"])
@pytest.mark.parametrize("stubborn", [False, True])
async def test_a_slow_plugin_is_noted_and_ends_with_us(
    config, tmp_path, warnings, monkeypatch, how, stubborn
):
    monkeypatch.setattr(plugin_module, "NOTE_AFTER_SECONDS", 0)
    started = tmp_path / "started"
    deafen = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); " if stubborn else ""
    plugin = FakePlugin(tmp_path, f"{deafen}open({str(started)!r}, 'w'); time.sleep(60)")
    scope = anyio.CancelScope()

    async def request():
        with scope:
            await get(config(plugin.user()))

    task = asyncio.create_task(request())
    await async_until(lambda: warnings and started.exists())
    (task if how == "task" else scope).cancel()
    await asyncio.wait([task])

    assert task.cancelled() or scope.cancelled_caught
    assert "may need you to log in" in warnings[0]
    with pytest.raises(ProcessLookupError):
        os.kill(plugin.runs[0]["pid"], 0)


@pytest.fixture
def stdin():
    """Puts a descriptor in the place of the process's standard input."""
    saved = os.dup(0)
    yield lambda descriptor: os.dup2(descriptor, 0)
    os.dup2(saved, 0)
    os.close(saved)


async def test_piped_manifests_stay_ours(config, tmp_path, stdin):
    plugin = FakePlugin(tmp_path, "sys.stdin.read()")
    (tmp_path / "manifests").write_text("kind: Secret")
    with (tmp_path / "manifests").open() as manifests:
        stdin(manifests.fileno())
    await get(config(plugin.user()))
    assert os.read(0, 100) == b"kind: Secret"
    with pytest.raises(CredentialError, match="not a terminal"):
        await get(config(plugin.user(interactiveMode="Always")))


@pytest.mark.parametrize(("mode", "interactive"), [("IfAvailable", True), ("Never", False)])
async def test_a_terminal_is_handed_on(config, tmp_path, stdin, mode, interactive):
    plugin = FakePlugin(tmp_path, f"assert sys.stdin.isatty() is {interactive}")
    ends = pty.openpty()
    stdin(ends[1])
    await get(config(plugin.user(interactiveMode=mode)))
    for end in ends:
        os.close(end)
    assert plugin.runs[0]["info"]["spec"] == {"interactive": interactive}


async def test_a_child_that_holds_the_plugins_output_does_not_delay_cancellation(config, tmp_path):
    child = tmp_path / "child"
    prelude = (
        f"if not os.fork(): print(os.getpid(), file=open({str(child)!r}, 'w'), flush=True)\ntime.sleep(60)"
    )
    task = asyncio.create_task(get(config(FakePlugin(tmp_path, prelude).user())))
    pid = int(await async_until(lambda: child.exists() and child.read_text()))
    try:
        task.cancel()
        await asyncio.wait([task], timeout=10)
        assert task.cancelled()
    finally:
        os.kill(pid, signal.SIGKILL)
