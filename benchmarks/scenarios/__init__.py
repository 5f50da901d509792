"""Each scenario takes a Bench and returns a Section."""

from benchmarks.scenarios import daemon, page, pods, real, replayed

# In the order in which they run. `crowd` leaves pods behind, so it is the last on the real server.
SCENARIOS = {
    "ready": real.ready,
    "turning": real.turning,
    "one": real.one,
    "manifests": real.manifests,
    "idle": daemon.idle,
    "server": daemon.server,
    "page": page.page,
    "crowd": real.crowd,
    "throughput": replayed.throughput,
    "scale": replayed.scale,
    "waits": replayed.waits,
    "options": daemon.options,
    "pod-event": pods.pod_event,
    "rollouts": pods.rollouts,
    "selector": pods.selector,
    "limit": pods.limit,
    "sizing": daemon.sizing,
}
