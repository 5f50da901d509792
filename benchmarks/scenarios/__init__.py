"""Each scenario takes a Bench and returns a Section."""

from benchmarks.scenarios import daemon, page, pods, real, replayed, strain

# In the order in which they run. `namespaces` and `crowd` leave pods behind, so they end the real server's.
SCENARIOS = {
    "ready": real.ready,
    "turning": real.turning,
    "one": real.one,
    "manifests": real.manifests,
    "idle": daemon.idle,
    "server": daemon.server,
    "page": page.page,
    "neighbours": strain.neighbours,
    "namespaces": strain.namespaces,
    "crowd": real.crowd,
    "throughput": replayed.throughput,
    "scale": replayed.scale,
    "waits": replayed.waits,
    "options": daemon.options,
    "pod-event": pods.pod_event,
    "rollouts": pods.rollouts,
    "selector": pods.selector,
    "limit": pods.limit,
    "status": strain.large_status,
    "sizing": daemon.sizing,
}
