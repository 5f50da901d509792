"""--follow-logs and --log-lines, on a real kubelet's log files."""

import re

import pytest

from tests.harness import command
from tests.node import workloads


@pytest.fixture
def wait(cluster, namespace):
    def run(*arguments, code, apply=None, **options):
        arguments = ("wait", *arguments, "-n", namespace, "--timeout=100s")
        with command.start(*arguments, kubeconfig=cluster.kubeconfig, **options) as process:
            # On a busy machine the command can take longer to start than the containers run.
            if apply:
                process.until(status="NotFound")
                cluster.api.apply(apply)
            result = process.finish(timeout=140)
        assert (result.code, result.stderr) == (code, ""), result
        return result

    return run


def lines(result, container="app"):
    assert result.summary
    return [e["line"] for e in result.events if e["type"] == "log" and e["container"] == container]


@pytest.mark.parametrize("fields", [{}, {"ttlSecondsAfterFinished": 0}], ids=["kept", "removed"])
def test_a_job_is_heard_from_its_first_line_to_its_last(namespace, wait, fields):
    pod = {"initContainers": [workloads.container("setup", "echo prepared")]}
    # A busy containerd drops what is still in the pipe when a container exits.
    script = "echo begun; sleep 5; seq 30000; sleep 5; printf done"
    manifest = workloads.job("task", namespace, script, pod=pod, **fields)
    result = wait("job/task", "--follow-logs", "-o", "json", code=0, apply=manifest)
    assert lines(result, "setup") == ["prepared"]
    assert lines(result) == ["begun", *map(str, range(1, 30001)), "done"]


def test_a_burst_at_the_very_end_is_all_that_kubectl_shows(cluster, namespace, wait):
    manifest = workloads.job("task", namespace, "sleep 5; seq 30000")
    heard = lines(wait("job/task", "--follow-logs", "-o", "json", code=0, apply=manifest))
    assert heard == cluster.kubectl("logs", "job/task", "-n", namespace).stdout.splitlines() != []


def test_a_job_that_is_killed_keeps_its_last_words(namespace, wait):
    script = "trap 'echo stopped; exit 1' TERM; echo locked; sleep 999 & wait"
    manifest = workloads.job("task", namespace, script, activeDeadlineSeconds=20)
    assert lines(wait("job/task", "--follow-logs", "-o", "json", code=1, apply=manifest)) == [
        "locked",
        "stopped",
    ]


def test_each_run_of_a_crash_loop_is_heard_once(namespace, wait):
    script = "run=$(cat /proc/sys/kernel/random/uuid); echo start $run; sleep 2; echo panic $run >&2; exit 1"
    manifest = workloads.deployment("web", namespace, script)
    heard = lines(wait("deploy/web", "--follow-logs", "--grace=25s", "-o", "json", code=1, apply=manifest))
    runs = list(dict.fromkeys(line.split()[1] for line in heard))
    assert len(runs) >= 2
    assert heard == [f"{word} {run}" for run in runs for word in ("start", "panic")]


def test_a_workload_is_heard_while_it_settles(namespace, wait):
    manifest = workloads.deployment("web", namespace, "echo up; sleep 5; echo warm; sleep 999")
    result = wait("deploy/web", "--follow-logs", "--settle=15s", "-o", "json", code=0, apply=manifest)
    assert lines(result) == ["up", "warm"]


def test_log_text_stays_text(cluster, namespace, wait):
    script = r"printf '::error::no\n\033[2Jwiped\nx\r::add-mask::y\n##[group]z\n\377\n'"
    cluster.api.apply(workloads.job("task", namespace, script))
    printed = wait("job/task", "--follow-logs", code=0, env={"GITHUB_ACTIONS": "true"}).stdout
    shown = re.findall(r"^\d\d:\d\d:\d\d task-\w+/app \| (.*)$", printed, re.M)
    assert shown == ["::error::no", r"\x1b[2Jwiped", "x ::add-mask::y", "# #[group]z", "\ufffd"]


def test_log_lines_sizes_the_tail(cluster, namespace, wait):
    cluster.api.apply(workloads.job("task", namespace, "seq 100; exit 1", backoffLimit=0))
    printed = wait("job/task", "--logs", "--log-lines=40", code=1).stdout
    assert re.findall(r"^ +\| (\d+)$", printed, re.M) == list(map(str, range(61, 101)))
