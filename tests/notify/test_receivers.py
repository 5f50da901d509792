"""What receivers get, and what their URLs never reach."""

import base64
import json
import logging
import re
import sys

import pytest

from rollout_watch import InputError
from rollout_watch.base.model import Cause
from rollout_watch.daemon.notify import webhook
from rollout_watch.daemon.notify.digest import digest
from rollout_watch.daemon.notify.outbox import DeliveryError
from rollout_watch.daemon.notify.receivers import make_receivers
from tests.harness.processes import Port
from tests.history.support import record
from tests.notify.support import SECRET, Hook

PULL = Cause("ImagePullBackOff", "cannot pull app:v2: not found", 2, ("web-a", "web-b"))
MENTIONS = "@all @**team** <!channel> <@U123> <at>Ann</at> <users/all> &#64;here [x](tg://user?id=1) !here>"


async def send(url, *records):
    (receiver,) = make_receivers([url], None)
    await receiver.send(records or [record("web", "failed", causes=(PULL,))])


async def failure(url):
    with pytest.raises(DeliveryError) as caught:
        await send(url)
    return caught.value


async def test_a_webhook_gets_the_record_with_an_id_for_each_phase():
    with Hook() as hook:
        for phase in "failed", "failed", "recovered":
            await send(f"http://ann:pw@{hook.address}/x?key=a%2Fb", record("web", phase, causes=(PULL,)))
    first, again, other = hook.posts
    assert first.json["id"] == again.json["id"] == first.headers["Idempotency-Key"] != other.json["id"]
    assert first.json["rolloutId"] == other.json["rolloutId"]
    assert (first.json["type"], first.json["causes"][0]["message"]) == ("rollout", PULL.message)
    assert (first.path, first.headers["Content-Type"]) == ("/x?key=a%2Fb", "application/json")
    assert base64.b64decode(first.headers["Authorization"].split()[1]) == b"ann:pw"


@pytest.mark.parametrize(
    ("status", "retry"), [(500, True), (429, True), (408, True), (400, False), (404, False), (307, False)]
)
async def test_which_answers_are_worth_a_retry(status, retry):
    with Hook((status, {"Retry-After": "7", "Location": "/elsewhere"})) as hook:
        error = await failure(hook.url)
    assert (str(error), error.retry, error.retry_after, len(hook.posts)) == (f"HTTP {status}", retry, 7, 1)


async def test_failures_say_why_and_quote_nothing(monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "apprise")
    with Port() as closed, Hook(500) as hook:
        assert str(await failure(f"http://127.0.0.1:{closed}/{SECRET}")) == "Connection refused"
        for address in f"127.0.0.1:{closed}", hook.address:
            error = await failure(f"json://{address}/{SECRET}")
            assert str(error) == "JSON could not be reached, or refused the message"
        assert "TLS" in str(await failure(hook.url.replace("http", "https")))
        monkeypatch.setattr(webhook, "TIMEOUT", 0.05)
        hook.answering.clear()
        assert str(await failure(hook.url)) == "no answer in 0.05s"
    assert SECRET not in caplog.text


@pytest.mark.parametrize(
    "url", ["{}", "http:///{}", "https://[{}/", "http://host:{}/", "{}://x", "slack://{}", "discord://{}"]
)
def test_a_bad_url_is_named_by_its_place(url, tmp_path, caplog):
    url = url.format(SECRET)
    (file := tmp_path / "urls").write_text(f"# ours\r\n\r\n{url}\r\n", "utf-16")
    for arguments, place in ((["http://127.0.0.1/", url], None), "URL 2"), (([], str(file)), "line 3"):
        with pytest.raises(InputError, match=f"{place}: ") as caught:
            make_receivers(*arguments)
        assert SECRET.lower() not in f"{caught.value} {caplog.text}".replace(str(tmp_path), "").lower()


def test_a_url_given_as_the_file_is_not_repeated():
    with pytest.raises(InputError, match=r"^--notify-file takes a file of URLs; for a URL use --notify$"):
        make_receivers([], f"https://127.0.0.1/{SECRET}")


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(InputError, match=r"rollout-watch\[notify\]"):
        make_receivers(["json://127.0.0.1/"], None)


@pytest.mark.parametrize("scheme", ["slack", "mmost", "json"])
@pytest.mark.parametrize("count", [1, 2, 20])
async def test_cluster_text_mentions_nobody(scheme, count, monkeypatch):
    cause = Cause(MENTIONS, f"panic: {MENTIONS}", 1)
    texts = {"message": MENTIONS, "change_cause": MENTIONS, "manager": MENTIONS, "images": (MENTIONS,)}
    with Hook() as hook:
        url = "slack://T1/B2/c3" if scheme == "slack" else f"{scheme}://{hook.address}/token"
        (receiver,) = make_receivers([url], None)
        monkeypatch.setattr(receiver._service, "webhook_url", hook.url, raising=False)
        await receiver.send([record(f"@w{n}", "failed", causes=(cause,), **texts) for n in range(count)])
    (post,) = hook.posts
    text = json.dumps(post.json, ensure_ascii=False)
    assert "panic" in text
    assert not re.search(r"[@<>]|&#|\]\(", text)


def test_one_failure_tells_what_why_and_who():
    more = {"previous_images": ("app@sha256:0a",), "manager": "helm", "change_cause": "release 7"}
    assert digest([record("web", "failed", causes=(PULL,), duration=62, **more)]) == (
        "shop/deployment/web: rollout failed after 1m2s",
        "a message\n- 2 pods: cannot pull app:v2: not found\n"
        "Images: app:v2 (was app@sha256:0a)\nStarted by helm: release 7",
    )


def test_a_few_that_came_and_went_keep_their_order_and_causes():
    phases = "failed", "recovered"
    _, body = digest([record(name, phase, causes=(PULL,)) for phase in phases for name in "ab"])
    assert body.splitlines()[2:] == [
        "shop/deployment/b: rollout failed after 1s",
        "- 2 pods: cannot pull app:v2: not found",
        "shop/deployment/a: rollout recovered after 1s",
        "shop/deployment/b: rollout recovered after 1s",
    ]


def test_many_are_counted_by_their_latest_phase_in_one_short_message():
    records = [record(f"w{number}", "failed", causes=(PULL,)) for number in range(500)]
    title, body = digest([*records, record("w0", "recovered")])
    assert title == "Rollouts: 500 failed, 1 recovered"
    assert body.startswith("Failed: 499 objects\n- shop/deployment/w1\n")
    assert body.endswith(
        "- and 494 more\n499 with ImagePullBackOff, such as: cannot pull app:v2: not found\n\n"
        "Recovered: 1 object\n- shop/deployment/w0"
    )
    assert digest([record(name, "stuck") for name in "abcdefg"])[1].endswith("2 more\nFor example: a message")
    long = "x" * 5000
    wordy = record(long, "failed", message=long, causes=(Cause(long, long, 1),) * 9, images=(long,))
    assert len("\n".join(digest([wordy] * 3))) < 2000
