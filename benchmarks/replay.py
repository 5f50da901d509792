"""Record a real server's answers, and steer the process that replays them."""

import http.client
import json
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

from benchmarks.fleet import Fleet
from benchmarks.replay_log import Script
from benchmarks.replay_stories import Story
from tests.harness.api import AGGREGATED_DISCOVERY
from tests.harness.processes import ProcessGroup


class Recording:
    def __init__(self, cluster) -> None:
        fleet, api = Fleet(cluster, 1), cluster.api
        fleet.add_pods()
        fleet.backdate()
        self._cluster, self._namespace = cluster, fleet.namespace
        recorded = {
            f"{kind.lower()}s": api.list(kind, fleet.namespace)[0]
            for kind in ("Deployment", "ReplicaSet", "Pod")
        }
        recorded["discovery"] = {
            p: api.request("GET", p, accept=AGGREGATED_DISCOVERY) for p in ("/api", "/apis")
        }
        self._file = cluster.folder / "recording.json"
        self._file.write_text(json.dumps(recorded))

    @contextmanager
    def replay(self, script: Script | Story):
        plot = (type(script).__name__, json.dumps(asdict(script)))
        command = [sys.executable, "-m", "benchmarks.replay_server", self._file, *plot]
        with ProcessGroup() as group:
            with group.spawn(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]).stdout as pipe:
                port = int(pipe.readline())
            config = self._cluster.kubeconfig_for(server=f"http://127.0.0.1:{port}", token="replay")
            yield Replay(port, config, self._namespace)


class Replay:
    def __init__(self, port: int, kubeconfig: Path, namespace: str) -> None:
        self._port, self.kubeconfig, self.namespace = port, kubeconfig, namespace
        self.server = f"http://127.0.0.1:{port}"

    def play(self) -> None:
        """Publish the script's next act."""
        self._ask("play")

    def requests(self) -> int:
        return self._ask("statistics")["requests"]

    def events(self) -> int:
        """How many writes of a story have been played."""
        return self._ask("statistics")["events"]

    def written_at(self) -> dict[str, float]:
        """When each resourceVersion of the Deployments was played, on the monotonic clock."""
        return self._ask("written")

    def greeted_at(self) -> float:
        """When the latest client began its discovery, on the monotonic clock."""
        return self._ask("statistics")["greeted_at"]

    def watching(self) -> list[str]:
        """The resource of each open watch."""
        return sorted(self._ask("statistics")["watching"])

    def _ask(self, action) -> dict:
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=300)) as connection:
            connection.request("POST", f"/replay/{action}")
            return json.load(connection.getresponse())
