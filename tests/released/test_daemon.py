"""The daemon's variables, routes and metrics."""

import http.client
import json
from contextlib import closing, contextmanager

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import objects, until
from tests.harness.command import run, start
from tests.harness.processes import Port
from tests.released.support import assert_shaped_as_saved, names

METRICS = {
    "objects": ("gauge", "group kind status"),
    "rollouts_total": ("counter", "group kind outcome"),
    "rollout_duration_seconds_bucket": ("histogram", "group kind outcome le"),
    "streams": ("gauge", "resource"),
    "stream_events_total": ("counter", "resource"),
    "stream_lists_total": ("counter", "resource"),
    "stream_restarts_total": ("counter", "resource"),
    "stream_stale_seconds": ("gauge", "resource"),
    "missing_types": ("gauge", ""),
    "waits": ("gauge", ""),
    "readers": ("gauge", ""),
}


class Daemon:
    def __init__(self, process, port):
        self.process, self._port = process, port

    @contextmanager
    def open(self, path, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)) as connection:
            method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, path, data, {"Authorization": "Bearer sesame", **headers})
            with connection.getresponse() as response:
                yield response

    def ask(self, path, body=None, **headers):
        with self.open(path, body, **headers) as response:
            is_json = "json" in response.headers["Content-Type"]
            return response.status, json.load(response) if is_json else response.read().decode()

    def is_ready(self):
        try:
            return self.ask("/readyz")[0] == 200
        except ConnectionError:
            return False

    def samples(self):
        families = text_string_to_metric_families(self.ask("/metrics")[1])
        return [(family.type, sample) for family in families for sample in family.samples]


@pytest.fixture(scope="module")
def other(cluster):
    return cluster.create_namespace()


@pytest.fixture(scope="module")
def daemon(kubeconfig, shop, other, tmp_path_factory):
    """Set up by variables alone."""
    token = tmp_path_factory.mktemp("daemon") / "token"
    token.write_text("sesame\n")
    with Port() as port:
        settings = {"TYPES": "deploy,job thing", "NAMESPACE": f"{shop},{other}", "GRACE": "none"}
        settings |= {"LISTEN": f"127.0.0.1:{port}", "TOKEN_FILE": str(token), "KUBECONFIG": str(kubeconfig)}
        variables = {f"ROLLOUT_WATCH_{name}": value for name, value in settings.items()}
        with start("daemon", kubeconfig=None, env=variables) as process:
            daemon = Daemon(process, port)
            until(daemon.is_ready)
            yield daemon
            process.signal()
            assert process.finish().code == 0


@pytest.mark.parametrize(
    ("settings", "code", "complaint"),
    [
        ({"ALL_NAMESPACES": "true", "NAMESPACE": "shop"}, 2, "-A"),
        ({"SELECTOR": "a in (oops"}, 2, "oops"),
        ({"RULES": "oops.yaml"}, 2, "oops.yaml"),
        ({"GRACE": "oops"}, 2, "oops"),
        ({"NO_DIAGNOSE": "oops"}, 2, "--no-diagnose"),
        ({"OUTPUT": "oops"}, 2, "--output"),
        ({"LISTEN": "127.0.0.1:0", "TLS_CERT": "oops.pem", "TLS_KEY": "oops.key"}, 2, "oops.pem"),
        ({"CONTEXT": "oops"}, 2, "oops"),
        ({"AS": "oops"}, 4, "oops"),
        ({"AS_GROUP": "oops"}, 2, "group"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_a_variable_is_read(kubeconfig, settings, code, complaint):
    variables = {f"ROLLOUT_WATCH_{name}": value for name, value in settings.items()}
    result = run("daemon", kubeconfig=kubeconfig, env=variables)
    assert result.code == code and complaint in result.stderr


def test_health_and_metrics_are_open_and_the_rest_needs_the_token(daemon):
    paths = {"/healthz": 200, "/readyz": 200, "/metrics": 200, "/v1/objects": 401, "/v1/events": 401}
    assert {path: daemon.ask(path, Authorization="Bearer wrong")[0] for path in paths} == paths


def test_objects_and_their_filters(daemon, shop):
    def listed(query):
        return sorted(names(daemon.ask(f"/v1/objects?namespace={shop}&{query}")[1]["items"]))

    assert listed("") == ["bare", "broken", "done", "idle"]
    assert listed("kind=deploy") == ["broken", "idle"]
    assert listed("kind=deploy&kind=Job&status=current,Failed") == ["done", "idle"]
    with daemon.open("/v1/objects?kind=deploy&status=Current") as response:
        assert response.headers["Rollout-Watch-Synced"] == "true"
        assert json.load(response)["items"][0]["type"] == "status"


@pytest.mark.parametrize(("accept", "prefix"), [("*/*", b"{"), ("text/event-stream", b"data: {")])
def test_events_start_with_a_snapshot(daemon, shop, accept, prefix):
    with daemon.open(f"/v1/events?namespace={shop}&kind=job", Accept=accept) as response:
        events = (json.loads(line[len(prefix) - 1 :]) for line in response if line.startswith(prefix))
        first = next(event for event in events if event["type"] == "status")
    assert (first["object"]["name"], first["status"]) == ("done", "Failed")


@pytest.mark.parametrize(
    ("body", "outcome", "counts"),
    [
        (
            {"targets": "deploy/idle thing/bare", "stable_for": 0.1, "timeout": "none"},
            "ready",
            {"Current": 2},
        ),
        ({"targets": ["deploy/absent"], "timeout": 0}, "timeout", {"NotFound": 1}),
        ({"targets": "deploy/absent", "for": "delete", "stableFor": "0s"}, "ready", {"NotFound": 1}),
        ({"targets": "deploy", "selector": "app=idle", "stable-for": 0}, "ready", {"Current": 1}),
        ({"targets": "deploy/idle", "for_": "condition=Available"}, "ready", {"Current": 1}),
        ({"targets": "thing", "all": True, "strict": True, "timeout": 0}, "timeout", {"Current": 1}),
        ({"targets": "deploy", "select_all": True, "assume_ready": ["deploy"]}, "ready", {"Current": 2}),
        ({"targets": "deploy/broken", "grace": 0}, "failed", {"Failed": 1}),
        (
            {"targets": "deploy/broken", "grace": 0, "no_diagnose": True, "timeout": 0.3},
            "timeout",
            {"InProgress": 1},
        ),
        (
            {"targets": "deploy/broken", "grace": 0, "diagnose": False, "timeout": 0.3},
            "timeout",
            {"InProgress": 1},
        ),
    ],
)
def test_a_wait(daemon, shop, body, outcome, counts):
    status, summary = daemon.ask("/v1/wait", {"namespace": shop, **body})
    assert (status, summary["type"], summary["outcome"], summary["counts"]) == (
        200,
        "summary",
        outcome,
        counts,
    )


@pytest.mark.parametrize("field", [{"no_fail_fast": True}, {"fail_fast": False}])
def test_a_wait_that_outlasts_a_failure_and_fails_curl(daemon, shop, field):
    body = {"targets": "job/done deploy/absent", "namespace": shop, "timeout": 0.5, **field}
    status, summary = daemon.ask("/v1/wait?fail", body)
    assert (status, summary["outcome"], names(summary["blocking"])) == (424, "failed", ["done", "absent"])
    assert summary["elapsed"] >= 0.45


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/wait", {"targets": "deploy/idle", "no_such_field": 1}, 400),
        ("/v1/wait", {"targets": "deploy/idle", "namespace": "default"}, 403),
        ("/v1/wait", {"targets": "deploy", "all": True, "all_namespaces": True}, 403),
        ("/v1/no-such-route", None, 404),
        ("/v1/wait", None, 405),
    ],
)
def test_a_refusal(daemon, path, body, status):
    answered, error = daemon.ask(path, body)
    assert (answered, type(error["error"])) == (status, str)


def test_a_rollout_in_events_and_metrics(cluster, daemon, other):
    cluster.api.create(objects.deployment("new", other, replicas=0))
    for phase in "started", "completed":
        event = daemon.process.until(type="rollout", name="new")
        assert_shaped_as_saved(event, type="rollout", phase=phase)
    labels = {"group": "apps", "kind": "Deployment"}
    values = {
        (sample.name, sample.labels.get("outcome") or sample.labels["status"]): sample.value
        for _, sample in daemon.samples()
        if labels.items() <= sample.labels.items()
    }
    assert values["rollout_watch_rollouts_total", "completed"] == 1
    assert values["rollout_watch_rollout_duration_seconds_count", "completed"] == 1
    assert (values["rollout_watch_objects", "Current"], values["rollout_watch_objects", "InProgress"]) == (
        2,
        1,
    )


def test_the_metrics_keep_their_types_labels_and_buckets(daemon):
    samples = daemon.samples()
    found = {sample.name: (kind, set(sample.labels)) for kind, sample in samples}
    # One more label would split a series, and so change what a query without `sum` returns.
    assert {name: found.get(f"rollout_watch_{name}") for name in METRICS} == {
        name: (kind, set(labels.split())) for name, (kind, labels) in METRICS.items()
    }
    buckets = {sample.labels["le"] for _, sample in samples if "rollout_duration_seconds_b" in sample.name}
    assert {1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600} <= set(map(float, buckets))
    assert {sample.labels["resource"] for _, sample in samples if sample.name == "rollout_watch_streams"} >= {
        "deployments.apps",
        "jobs.batch",
    }
