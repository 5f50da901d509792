import subprocess
import sys

import pytest

DEFERRED = """
from rollout_watch.kube.lazy_import import defer_generated_code
defer_generated_code()
import rollout_watch.kube.client, sys
assert "kubernetes_asyncio.client.models.v1_pod" not in sys.modules
"""


@pytest.mark.parametrize(
    "use",
    [
        "from kubernetes_asyncio.client import ApiClient, V1Pod\n"
        "assert ApiClient is rollout_watch.kube.client.ApiClient",
        "import kubernetes_asyncio as k\n"
        "assert k.config.load_kube_config and k.client.models.V1Pod and k.client.CoreV1Api",
    ],
)
def test_what_was_put_off_is_there_once_it_is_asked_for(use):
    result = subprocess.run([sys.executable, "-c", DEFERRED + use], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
