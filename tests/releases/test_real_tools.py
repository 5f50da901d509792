"""The command after the real kubectl and helm, and through a daemon."""

import json
import subprocess

import pytest

from tests.daemon.support import Daemon
from tests.harness import binaries, command, objects, rbac

pytestmark = pytest.mark.real
PASSWORD = "hunter2"


@pytest.fixture
def helm(cluster, namespace, tmp_path):
    """A chart with a Deployment, a Secret, a hook and a test."""
    hook = objects.job("migrate", None, "{{ .Values.hook }}", backoffLimit=0)
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
    templates = [
        objects.deployment("web", None, image="{{ .Values.image }}"),
        objects.custom("v1", "Secret", "login", stringData={"password": "{{ .Values.password }}"}),
        objects.pod("smoke", None, annotations={"helm.sh/hook": "test"}),
        hook,
    ]
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 0.1.0\n")
    (tmp_path / "values.yaml").write_text(f"image: app:1\nhook: app:1\npassword: {PASSWORD}\n")
    for number, template in enumerate(templates):
        (tmp_path / f"templates/{number}.yaml").write_text(json.dumps(template))

    def run(verb, *args, driver="secret", passes=True):
        chart = [tmp_path] if verb in ("install", "upgrade", "template") else []
        words = [binaries.binary("helm"), verb, "shop", *chart, *args, "-n", namespace]
        environment = cluster.environment() | {"HELM_DRIVER": driver}
        done = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=120)
        assert (done.returncode == 0) is passes, done
        return done.stdout

    return run


def wait(cluster, namespace, *args, start=command.run, kubeconfig=None, **options):
    words = ["wait", "-ojson", "--settle=0", "-n", namespace, *args]
    return start(*words, kubeconfig=kubeconfig or cluster.kubeconfig, **options)


def test_a_helm_release_from_install_to_uninstall(cluster, namespace, helm):
    helm("install")
    assert wait(cluster, namespace, "-f-", input=helm("template")).code == 0
    helm("upgrade", "--set=hook=app:crash", passes=False)
    failed = wait(cluster, namespace, "--helm=shop")
    causes = json.dumps(failed.summary["blocking"][0]["causes"])
    assert failed.code == 1 and "hook Job migrate" in causes and "exit" in causes

    helm("upgrade", "--set=image=app:missing")
    with wait(cluster, namespace, "--helm=shop", start=command.start) as waiting:
        waiting.until(lambda event: event.get("causes"))
        helm("rollback", "1")
        undone = waiting.finish()
    assert (undone.code, undone.summary["outcome"]) == (5, "superseded")
    passed = wait(cluster, namespace, "--helm=shop")
    assert passed.code == 0 and "itself a rollback" in passed.summary["notes"][0]
    assert {event["object"]["name"] for event in passed.events if "object" in event} == {
        "shop",
        "web",
        "login",
    }
    assert not any(PASSWORD in each.stdout + each.stderr for each in (failed, undone, passed))

    helm("uninstall", "--keep-history")
    assert (
        wait(cluster, namespace, "--helm=shop", "--timeout=0").summary["blocking"][0]["reason"]
        == "Uninstalled"
    )


def test_helms_configmap_driver_needs_no_right_to_secrets(cluster, namespace, helm):
    helm("install", driver="configmap")
    user = cluster.user(namespace, [rbac.rule("configmaps"), rbac.rule("deployments.apps")])
    result = wait(cluster, namespace, "--helm=shop", "--no-diagnose", kubeconfig=user.kubeconfig)
    assert result.code == 0 and "secrets cannot be read" in result.summary["notes"][0]


@pytest.mark.parametrize("build", [objects.deployment, objects.statefulset, objects.daemonset])
def test_kubectl_rollout_undo(cluster, namespace, build):
    def apply(image):
        manifest = json.dumps(build("web", namespace, image=image))
        return cluster.kubectl("apply", "-f-", "-oyaml", input=manifest).stdout

    name = f"{build.__name__}/web"
    apply("app:1")
    cluster.kubectl("rollout", "status", name, "-n", namespace)
    answer = apply("app:missing")
    with wait(cluster, namespace, name, start=command.start) as waiting:
        waiting.until(lambda event: event.get("causes"))
        cluster.kubectl("rollout", "undo", name, "-n", namespace)
        during = waiting.finish()
    (blocker,) = during.summary["blocking"]
    assert during.code == 5 and blocker["message"].endswith("runs app:1") and blocker["causes"]
    assert wait(cluster, namespace, "-f-", input=answer).code == 5


def test_through_a_daemon(cluster, namespace):
    def apply(image, **options):
        manifest = json.dumps(objects.deployment("web", namespace, image=image, **options))
        answer = cluster.kubectl("apply", "-f-", "-ojson", input=manifest).stdout
        cluster.kubectl("rollout", "status", "deploy/web", "-n", namespace)
        return answer

    apply("app:1")
    answer = apply("app:2")
    apply("app:2", replicas=2)
    with Daemon(cluster.kubeconfig, namespace) as daemon:

        def remote(*args, **options):
            server = f"--server=http://127.0.0.1:{daemon.port}"
            return wait(cluster, namespace, server, *args, kubeconfig="/nonexistent", **options)

        goals = "--for=ready", "--for=condition=Available"
        assert remote("-f-", "--pin", "--image=app:2", *goals, input=answer).code == 0
        apply("app:1")
        assert remote("-f-", input=answer).code == 5
        assert remote("deploy/web", "--image=app:2", "--timeout=0").code == 3
        refused = remote("--helm=shop")
        assert refused.code == 2 and "--helm" in refused.stderr
