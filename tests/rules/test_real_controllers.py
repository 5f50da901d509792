"""The rules against what the real controllers write, and `--for` against the real kubectl."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from rollout_watch.rules import Context, evaluate, parse_expression
from tests.harness import objects, until
from tests.harness.watcher import Watcher
from tests.rules.support import cached, rule_for

NEXT_IMAGE = "registry.example.com/app:v2"


@contextmanager
def every_version(api, obj):
    """Every stored version of the objects of this kind and namespace, each with its verdict."""
    rule, history = rule_for(obj), []

    def record(_, version):
        history.append((version, rule.judge(cached(version, rule.reads), Context())))

    watcher = Watcher(api, api.path(obj, collection=True), record)
    watcher.start()
    try:
        until(lambda: history, what="the watch")
        yield history
    finally:
        watcher.stop()


def of_generation(history, generation):
    return [each for each in history if each[0]["metadata"]["generation"] == generation]


def until_judged(history, generation, status):
    until(lambda: any(verdict.status == status for _, verdict in of_generation(history, generation)))


def test_a_daemon_set_with_no_node_is_current_only_once_observed(cluster, namespace):
    created = cluster.api.create(objects.daemonset("agent", namespace, pod={"nodeSelector": {"no": "node"}}))
    observed = cluster.api.until(created, lambda obj: obj["status"]["observedGeneration"])
    assert set(created["status"].values()) == {0}
    assert (evaluate(created).reason, evaluate(observed).reason) == ("NotObserved", "NoNodes")


def test_a_daemon_set_update_ends_only_when_every_pod_is_new_and_available(cluster, namespace, kubelet):
    agent = cluster.api.apply(objects.daemonset("agent", namespace))
    with every_version(cluster.api, agent) as history:
        until_judged(history, 1, "Current")
        kubelet.hold(namespace)
        cluster.api.apply(objects.daemonset("agent", namespace, image=NEXT_IMAGE))
        kubelet.release(namespace, count=len(cluster.nodes) - 1)
        until(lambda: kubelet.held(namespace))
        unfinished = of_generation(history, 2)
        kubelet.release(namespace)
        until_judged(history, 2, "Current")
    assert {verdict.status for _, verdict in unfinished} == {"InProgress"}
    assert any(obj["status"]["numberReady"] == len(cluster.nodes) for obj, _ in unfinished)


def test_an_undo_is_not_failed_by_the_deadline_that_it_fixes(cluster, namespace):
    good = objects.deployment("web", namespace, progressDeadlineSeconds=2)
    bad = objects.deployment(
        "web", namespace, image="registry.example.com/missing", progressDeadlineSeconds=2
    )
    with every_version(cluster.api, cluster.api.apply(good)) as history:
        until_judged(history, 1, "Current")
        cluster.api.apply(bad)
        until_judged(history, 2, "Failed")
        cluster.api.apply(good)
        until_judged(history, 3, "Current")
    # On a busy machine the new rollout may miss a deadline of its own, which is another condition.
    stuck = next(obj for obj, verdict in reversed(of_generation(history, 2)) if verdict.status == "Failed")
    for obj, verdict in of_generation(history, 3):
        assert verdict.status != "Failed" or progressing(obj) != progressing(stuck)


def progressing(deployment):
    return next(each for each in deployment["status"]["conditions"] if each["type"] == "Progressing")


def test_an_undone_canary_is_current_only_once_its_pod_is_replaced(cluster, namespace):
    def release(**changes):
        strategy = {"rollingUpdate": {"partition": 2}}
        return objects.statefulset("db", namespace, replicas=3, updateStrategy=strategy, **changes)

    with every_version(cluster.api, cluster.api.apply(release())) as history:
        until_judged(history, 1, "Current")
        cluster.api.apply(release(image=NEXT_IMAGE))
        until_judged(history, 2, "Current")
        cluster.api.apply(release())
        until_judged(history, 3, "Current")
    passed = next(obj for obj, verdict in of_generation(history, 3) if verdict.status == "Current")
    assert passed["status"]["updatedReplicas"] == 3


def test_an_autoscaler_is_judged_alike_in_both_versions(cluster, namespace):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}
    new = objects.custom("autoscaling/v2", "HorizontalPodAutoscaler", "web", namespace)
    new = cluster.api.create({**new, "spec": {"scaleTargetRef": target, "maxReplicas": 2}})
    unable = {"type": "AbleToScale", "status": "False", "reason": "FailedGetScale"}
    new = cluster.api.patch_status(new, {"conditions": [unable]})
    old = cluster.api.get({**new, "apiVersion": "autoscaling/v1"})
    assert evaluate(old) == evaluate(new)
    assert evaluate(old).reason == "FailedGetScale"


GOALS = [
    "condition=ready",
    "condition=Ready=False",
    "condition=Degraded=false",
    "condition=Old",
    "condition=Absent",
    "jsonpath={.status.phase}=Running",
    "jsonpath=status.phase='Running'",
    "jsonpath=.status.phase=running",
    "jsonpath={.status.count}=3",
    "jsonpath={.status.flag}=false",
    "jsonpath={.status.flag}",
    "jsonpath={.status.absent}",
    "jsonpath={.status.empty}",
    "jsonpath={.status.items[-1].n}=2",
    "jsonpath={.status.items[0:1].n}=1",
    "jsonpath={.status.items[?(@.n>1)].name}=b",
    "jsonpath={.status.items[?(@.name)].n}=2",
    "jsonpath={.status['phase']}=Running",
    "jsonpath={..phase}=Running",
    r"jsonpath={.metadata.labels.example\.com/tier}=web",
    'jsonpath={.status.conditions[?(@.type=="Ready")].status}=True',
    "jsonpath={.status.conditions[?(@.type=='Degraded')].status}=True",
]


def test_goals_are_met_exactly_when_kubectl_wait_says_so(cluster, namespace):
    cluster.api.install_crd("goals.example.com", "Goal")
    labels = {"example.com/tier": "web"}
    goal = cluster.api.create(objects.custom("goals.example.com/v1", "Goal", "a", namespace, labels=labels))
    conditions = [
        {"type": "Ready", "status": "True"},
        {"type": "Degraded", "status": "False"},
        {"type": "Old", "status": "True", "observedGeneration": 1},
    ]
    status = {"phase": "Running", "count": 3, "flag": False, "empty": [], "conditions": conditions}
    cluster.api.patch(goal, {"spec": {"changed": True}})
    goal = cluster.api.patch_status(goal, {**status, "items": [{"n": 1}, {"n": 2, "name": "b"}]})

    def kubectl_agrees(text):
        wait = ("wait", "goals.goals.example.com/a", "-n", namespace, "--timeout=0", f"--for={text}")
        ours = parse_expression(text).over(rule_for(goal)).judge(goal, Context())
        return (cluster.kubectl(*wait, check=False).returncode == 0) == (ours.status == "Current")

    with ThreadPoolExecutor(2) as pool:
        agreed = dict(zip(GOALS, pool.map(kubectl_agrees, GOALS), strict=True))
    assert agreed == dict.fromkeys(GOALS, True)
