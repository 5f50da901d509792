"""Each scenario takes a Bench and returns a Section."""

from benchmarks.scenarios import daemon, page, real, replayed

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
    "sizing": daemon.sizing,
}
