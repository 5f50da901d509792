"""A throwaway Kubernetes control plane on loopback, shared by the tests, the benchmarks and the demo."""

from tests.harness.api import Api, ApiError
from tests.harness.control_plane import ControlPlane
from tests.harness.waiting import async_until, until

__all__ = ["Api", "ApiError", "ControlPlane", "async_until", "until"]
