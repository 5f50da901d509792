"""The command judges each kind of release while it happens."""

import re

import pytest

from tests.harness import command
from tests.node.releases import BAD, GOOD, NAME, RELEASES, install_previous

PATIENCE = 120
# A busy kubelet can take seconds to report a crash, which must still fall within the settle time.
_UNHURRIED = "--settle=25s"


def each(releases):
    return pytest.mark.parametrize("release", releases, ids=lambda release: release.name)


@pytest.fixture
def ship(cluster, namespace):
    """Applies a release over its previous version, and starts a wait for it."""

    def ship(release, *options):
        install_previous(cluster.api, release, namespace)
        target = f"{cluster.api.apply(release.manifest(namespace))['kind']}/{NAME}"
        return command.start(
            "wait", target, "-n", namespace, "-ojson", *options, kubeconfig=cluster.kubeconfig
        )

    return ship


def test_default_options_fail_a_crash_loop(ship):
    with ship(RELEASES["crash-after-1s"]) as wait:
        assert wait.finish(timeout=PATIENCE).code == 1


@each(GOOD)
def test_a_good_release_passes(ship, release):
    with ship(release) as wait:
        result = wait.finish(timeout=PATIENCE)
    assert (result.code, result.summary["assumed"]) == (0, 0), result.stdout


@each([release for release in BAD if release.outcome == "failed"])
def test_a_doomed_release_fails_with_its_cause(ship, release):
    # A Job is left to its controller, which deletes the evidence.
    with ship(release, _UNHURRIED, "--grace=none" if release.is_job else "--grace=5s") as wait:
        result = wait.finish(timeout=PATIENCE)
    assert result.code == 1, result.stdout
    assert re.search(release.cause, result.summary["blocking"][0]["causes"][0]["message"]), result.stdout


@each([release for release in BAD if release.outcome == "timeout"])
def test_a_stuck_release_is_explained_while_the_wait_goes_on(ship, release):
    with ship(release) as wait:
        event = wait.until(lambda event: re.search(release.cause, event["causes"][0]["message"]))
        assert (event["status"], wait.running) == ("InProgress", True)
