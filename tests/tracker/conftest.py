import pytest

from rollout_watch import Tracker
from tests.tracker.support import Recorder, Widgets


@pytest.fixture
def widgets(cluster, namespace):
    return Widgets(cluster, namespace)


@pytest.fixture
async def tracker(proxy, namespace):
    """Behind the proxy, so that a test can count and disturb its requests."""
    async with Tracker(kubeconfig=proxy.kubeconfig_for(namespace=namespace)) as tracker:
        yield tracker


@pytest.fixture
async def seen(tracker):
    async with Recorder(tracker) as recorder:
        yield recorder
